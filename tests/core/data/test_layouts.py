"""Files as annotation tools and public data sets save them."""

import json
import re

import pytest

from core.data.examples import Example
from core.data.reading import FORMS
from core.jobs.errors import ClozelabError
from tests.support.layouts import annotation, choice, delimited, jsonl, region, studio_row, studio_task

REVIEWS = [
    ("Quiet, sturdy and cheap", "good"),
    ("It broke within a week", "bad"),
    ("Does all that it promises", "good"),
    ("Slow, loud and ugly", "bad"),
]
SEVERAL = "several labels to a text"


def labelled(data):
    return [(each.text, each.label) for each in data.examples]


def tagged(data):
    return [" ".join(map("/".join, zip(each.words, each.tags, strict=True))) for each in data.examples]


def table_of(labels):
    return delimited([{"text": f"some text {n}", "label": label} for n, label in enumerate(labels)])


def test_a_response_is_the_target_and_not_the_category_beside_it(open_data):
    rows = [
        {"instruction": text, "context": "", "response": f"Reply {n}.", "category": label}
        for n, (text, label) in enumerate(REVIEWS)
    ]
    data, said = open_data(jsonl(*rows), "texts")
    assert labelled(data)[0] == (REVIEWS[0][0], "Reply 0.")
    assert "from “response”, and not from “category”" in said


def test_a_column_that_could_as_well_be_the_label_is_named(open_data):
    rows = [
        {"Tweet": text, "Target": "ab"[n // 2], "Stance": label} for n, (text, label) in enumerate(REVIEWS)
    ]
    assert "from “Target”, and not from “Stance”" in open_data(delimited(rows))[1]
    assert open_data(delimited(rows), label="Stance")[1] == ""


@pytest.mark.parametrize(
    ("form", "extra"), [("classes", [["a proof", "another"]] * 4), ("texts", ["Pluralise", "Negate"] * 2)]
)
def test_unused_lists_of_text_and_short_instructions_are_named(open_data, form, extra):
    rows = [
        {"text": text, "label": label, "more": more}
        for (text, label), more in zip(REVIEWS, extra, strict=True)
    ]
    assert open_data(jsonl(*rows), form)[0].unused == ("more",)


def test_an_input_that_pandas_saved_as_nan_is_empty(open_data):
    row = {"instruction": "Name a fruit.", "input": float("nan"), "output": "A pear."}
    assert labelled(open_data(jsonl(row, row), "texts")[0])[0] == ("Name a fruit.", "A pear.")


@pytest.mark.parametrize(
    "content",
    [
        "B-PER\tTom\nO\tvisited\nB-LOC\tLima\n",
        delimited([{"tokens": ("Tom", "visited", "Lima"), "tags": ("B-PER", "O", "B-LOC")}]),
    ],
    ids=["tags first", "tuples"],
)
def test_other_ways_to_write_a_tagged_sentence(open_data, content):
    assert tagged(open_data(content, "tags")[0]) == ["Tom/B-PER visited/O Lima/B-LOC"]


@pytest.mark.parametrize(
    ("form", "content", "cause"),
    [
        ("classes", table_of([("a", "b"), ("a",)]), SEVERAL),
        ("classes", table_of(["{'a', 'b'}", "{'a'}"]), SEVERAL),
        ("classes", table_of(["{price,quality}", "{price}", "{quality}"]), SEVERAL),
        ("classes", table_of(["python pandas", "python", "pandas"]), SEVERAL),
        ("tags", "tokens,tags\n['Tom' 'saw' ... 'Lima'],['B-PER' 'O' ... 'B-LOC']\n", "left out the middle"),
        ("tags", "The/DT cat/NN sat/VBD\nA/DT dog/NN ran/VBD\n", "word/TAG"),
        ("tags", "Tom visited Lima\nAnn left Rome\nBob saw Oslo\n", "has no tags"),
        (
            "tags",
            jsonl({"text": "I saw Tom", "tokens": ["I", "saw", "Tom"], "entities": [[2, 3, "PER"]]}),
            "not words",
        ),
        ("plain", jsonl(*[{"prompt": "Is it any good?", "completion": " yes"}] * 2), "--task seq2seq"),
    ],
)
def test_what_would_be_misread_is_refused(open_data, form, content, cause):
    with pytest.raises(ClozelabError, match=cause):
        open_data(content, form)


def test_labels_that_only_share_a_word_are_classes(open_data):
    assert len(open_data(table_of(["very good", "good", "very bad", "bad"] * 2))[0].label_counts) == 4


def test_label_studio_gives_the_choice_and_counts_cancelled_and_conflicting_annotations(open_data):
    good, bad = annotation(choice("good")), annotation(choice("bad"))
    tasks = [
        studio_task({"text": text, "label": "old"}, annotation(choice(label))) for text, label in REVIEWS
    ]
    tasks += [
        studio_task("Two agree", good, good, annotation(choice("bad"), was_cancelled=True)),
        studio_task("Two differ", good, bad),
        studio_task("One is the truth", good, annotation(choice("bad"), ground_truth=True)),
        studio_task("Skipped", annotation(was_cancelled=True)),
        studio_task("Not begun"),
    ]
    data, said = open_data(json.dumps(tasks))
    assert labelled(data) == [*REVIEWS, ("Two agree", "good"), ("One is the truth", "bad")]
    assert data.layout == "Label Studio, JSON"
    for part in (
        "2 cancelled annotations",
        "1 row whose annotations conflict (record 6)",
        "no annotation (record 9)",
    ):
        assert part in said


def test_label_studio_with_only_the_fields_that_matter(open_data):
    task = {
        "data": {"text": "Fine"},
        "updated_by": 1,
        "annotations": [{"result": [{"value": {"choices": ["good"]}}]}],
    }
    assert (
        labelled(open_data(json.dumps([task]))[0])
        == labelled(open_data(json.dumps(task))[0])
        == [("Fine", "good")]
    )


def test_label_studio_has_ratings_written_answers_and_pairs(open_data):
    def tasks(data, value):
        return json.dumps([studio_task(data, annotation({"from_name": "given", "value": value}))])

    assert labelled(open_data(tasks("Fine", {"rating": 4}), "numbers")[0]) == [("Fine", "4")]
    assert labelled(open_data(tasks("Dog", {"text": ["Hund"]}), "texts")[0]) == [("Dog", "Hund")]
    pair = {"premise": "It rains", "hypothesis": "It is wet"}
    assert open_data(tasks(pair, {"choices": ["yes"]}))[0].examples[0].changed(line=0) == Example(
        "It rains", "yes", "It is wet"
    )


@pytest.mark.parametrize("write", [json.dumps, delimited])
def test_label_studios_row_for_each_annotation(open_data, write):
    rows = [studio_row(n, {"review": text, "verdict": label}) for n, (text, label) in enumerate(REVIEWS)]
    data, said = open_data(write([*rows, rows[0], rows[1] | {"verdict": "good"}]))
    assert labelled(data) == [REVIEWS[0], *REVIEWS[2:]]
    assert "1 row whose annotations conflict" in said


def test_doccano_has_a_list_of_one_label_or_of_none(open_data):
    records = [{"id": 1, "text": text, "label": [label], "Comments": []} for text, label in REVIEWS]
    data, said = open_data(jsonl(*records, {"id": 2, "text": "Not read yet", "label": [], "Comments": []}))
    assert labelled(data) == REVIEWS
    assert "1 row with no text or no label (line 5)" in said


def test_prodigy_counts_only_what_was_accepted(open_data):
    records = [
        {"text": text, "label": label, "_input_hash": 5, "answer": "accept"} for text, label in REVIEWS
    ]
    data, said = open_data(jsonl(*records, {"text": "Awful", "label": "good", "answer": "reject"}))
    assert labelled(data) == REVIEWS
    assert "rejected or ignored (line 5)" in said


@pytest.mark.parametrize(
    "line", ["__label__{1} {0}", "{0} __label__{1}", "__label__{1}\t{0}", "__label__{1} , {0}"]
)
def test_fasttext(open_data, line):
    assert labelled(open_data("\n".join(line.format(*each) for each in REVIEWS))[0]) == REVIEWS


def test_a_folder_for_each_class(open_data):
    files = {f"{label}/{n}.txt": text + "\n" for n, (text, label) in enumerate(REVIEWS)}
    data, said = open_data(
        files | {"README": "About", "good/.DS_Store": "\0", "bad/a.png": "", "bad/9.txt": ""}
    )
    assert sorted(labelled(data)) == sorted(REVIEWS)
    assert "Left out: README, bad/a.png" in said
    assert "1 file with no text or no label (bad/9.txt)" in said


@pytest.mark.parametrize(
    "content",
    [
        jsonl({"text": "a", "label": ["bad"]}, {"text": "b", "label": ["bad", "price"]}),
        jsonl({"text": "a", "label": "bad"}, {"text": "b", "label": {"choices": ["bad", "price"]}}),
        json.dumps(
            [
                studio_task("a", annotation(choice("bad"))),
                studio_task("b", annotation(choice("bad", "price"))),
            ]
        ),
        table_of(["['bad' 'price']", "['bad']"]),
        table_of(["price|quality", "quality|price"]),
        table_of(["price|quality", "delivery"]),
        table_of(["price#quality", "price"]),
        table_of(["price, quality", "price", "quality"]),
        "id,text,price,quality\n7,a b c,1,0\n3,d e f,1,1\n",
        "text,price,quality\na b c,TRUE,FALSE\nd e f,FALSE,FALSE\n",
        "__label__bad __label__price Too dear\n",
    ],
    ids=range(11),
)
def test_several_labels_to_a_text_are_refused_by_name(open_data, content):
    with pytest.raises(ClozelabError, match=SEVERAL):
        open_data(content)


@pytest.mark.parametrize(
    "labels",
    [["C#", "C", "F#"], ["food#price", "food#taste", "drink#price"], ["Health, Beauty", "Toys", "Health"]],
)
def test_a_mark_in_a_class_name_is_not_several_labels(open_data, labels):
    assert set(open_data(table_of(labels))[0].label_counts) == set(labels)


def test_joined_labels_may_be_declared_whole_and_one_hot_columns_give_one_class(open_data):
    assert list(open_data(table_of(["a|b", "a"]), whole_labels=True)[0].label_counts) == ["a", "a|b"]
    records = [
        {"text": text, "cats": {"good": label == "good", "bad": label == "bad"}} for text, label in REVIEWS
    ]
    assert labelled(open_data(jsonl(*records))[0]) == REVIEWS
    assert open_data("text,price,quality\na,1,0\nb,1,1\n", label="quality")[0].label_counts == {
        "0": 1,
        "1": 1,
    }


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("form", ["classes", "numbers", "texts"])
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_lines_with_no_labels_are_not_split_at_their_commas(open_data, name, form, count):
    lines = ["Well, that was fine", "It broke", "Slow, loud", "Cheap, but good", "Yes, yes, and yes"]
    with pytest.raises(ClozelabError, match=r"has no labels.*--task mlm"):
        open_data("\n".join(lines[:count]), form, name)


@pytest.mark.parametrize(
    "names",
    [("#1 ID", "#2 ID", "#1 String", "#2 String", "Quality"), ("a_id", "b_id", "left", "right", "same")],
)
def test_pairs_under_any_names(open_data, names):
    rows = [
        (700 + 3 * n, 90 - 7 * n, f"{text}, and it goes on for much longer than the other", text, n % 2)
        for n, (text, _) in enumerate(REVIEWS)
    ]
    content = delimited([dict(zip(names, row, strict=True)) for row in rows], "\t")
    assert [(each.text, each.label, each.pair) for each in open_data(content)[0].examples] == [
        (row[2], str(row[4]), row[3]) for row in rows
    ]
    data, said = open_data(content, text=names[2])
    assert data.unused == (names[3],)
    assert f"the text in “{names[3]}” is not used. If one is a second text, choose it (--pair-column)" in said


def test_a_few_labels_of_minus_one(open_data):
    content = table_of([0, 1, 2] * 5 + [-1, "−1"])
    assert "-1 is read as a class, in 2 of the rows" in open_data(content)[1]
    assert "--skip-label=-1" in open_data(content)[1]
    data, said = open_data(content, skip_labels=("-1",))
    assert (data.label_counts, "left out 2 rows" in said) == ({"0": 5, "1": 5, "2": 5}, True)
    for classes in ([-1, 1, 1, 1, 1], [-1, 0, 1] * 3):
        assert open_data(table_of(classes))[1] == ""


@pytest.mark.parametrize("slip", ["positive.", "postive", "positve!", "posiitve"])
def test_a_near_match_is_named(open_data, slip):
    assert f"“{slip}” (1) and “positive” (6)" in open_data(table_of(["positive", "negative"] * 6 + [slip]))[1]


def test_numbered_and_signed_classes_are_no_near_matches(open_data):
    assert "almost alike" not in open_data(table_of(["topic_1", "1.5", "-2"] * 9 + ["topic_2", "15", "2"]))[1]


@pytest.mark.parametrize(
    "record",
    [
        {"text": "Tom visited Lima", "label": [[0, 3, "PER"], [12, 16, "LOC"]]},
        {"text": "Tom visited Lima", "entities": [[12, 16, "LOC"], [0, 4, "PER"]]},
        {"text": "  Tom\r\nvisited Lima", "entities": [[2, 5, "PER"], [15, 19, "LOC"]]},
        {
            "text": "Tom visited Lima",
            "entities": [
                {"id": 1, "label": kind, "start_offset": a, "end_offset": b}
                for a, b, kind in ((0, 3, "PER"), (12, 16, "LOC"))
            ],
            "relations": [],
        },
        {
            "text": "Tom visited Lima",
            "tokens": [{"text": "Tom", "start": 0, "end": 3, "id": 0}],
            "spans": [{"start": 0, "end": 3, "label": "PER"}, {"start": 12, "end": 16, "label": "LOC"}],
            "answer": "accept",
        },
        ["Tom visited Lima", {"entities": [[0, 3, "PER"], [12, 16, "LOC"]]}],
        studio_task(
            "Tom visited Lima", annotation(region(0, 3, "PER", "Tom"), region(12, 16, "LOC", "Lima"))
        ),
        studio_row(
            1,
            {
                "text": "Tom visited Lima",
                "label": [region(0, 3, "PER", "Tom")["value"], region(13, 17, "LOC", "Lima")["value"]],
            },
        ),
    ],
    ids=range(8),
)
def test_character_spans_become_tags(open_data, record):
    files = [json.dumps([record]), jsonl(record, record)]
    files += (
        [delimited([record])]
        if isinstance(record, dict) and "data" not in record and "\r" not in record["text"]
        else []
    )
    for content in files:
        assert tagged(open_data(content, "tags")[0])[0] == "Tom/B-PER visited/O Lima/B-LOC"


def test_overlaps_and_spans_that_cut_a_word_are_reported(open_data):
    records = [
        {"text": "The Bank of Peru.", "label": [[12, 16, "LOC"], [4, 16, "ORG"]]},
        {"text": "Two Peruvians", "label": [[4, 8, "LOC"]]},
        {"text": "Nobody", "label": []},
        {"text": "😀😀 Tom ran", "label": [[5, 8, "PER"]]},
    ]
    data, said = open_data(jsonl(*records), "tags")
    assert tagged(data) == [
        "The/O Bank/B-ORG of/I-ORG Peru/I-ORG ./O",
        "Two/O Peruvians/B-LOC",
        "Nobody/O",
        "😀/O 😀/O Tom/B-PER ran/O",
    ]
    assert re.search(r"spans overlap[^|]*\(line 1\)", said)
    assert re.search(r"inside a word[^|]*\(line 2\)", said)


@pytest.mark.parametrize(
    "content",
    [
        "tokens,ner_tags\n['Maria' 'visited' 'Paris'],['B-PER' 'O' 'B-LOC']\n",
        "tokens,ner_tags\n\"['Maria' 'visited'\n 'Paris']\",['B-PER' 'O' 'B-LOC']\n",
        "tokens;tags\n[np.str_('Maria'), np.str_('visited'), np.str_('Paris')];B-PER O B-LOC\n",
        "Sentence #,Word,POS,Tag\nSentence: 1,Maria,NNP,B-PER\n"
        ",visited,VBD,O\n,Paris,NNP,B-LOC\nSentence: "
        "2,So,RB,O\n",
        "word,tag\nMaria,B-PER\nvisited,O\nParis,B-LOC\n\nSo,O\n",
        "sentence_id\twords\tlabels\n0\tMaria\tB-PER\n0\tvisited\tO\n0\tParis\tB-LOC\n1\tSo\tO\n",
    ],
    ids=range(6),
)
def test_words_in_a_table(open_data, content):
    assert tagged(open_data(content, "tags")[0])[0] == "Maria/B-PER visited/O Paris/B-LOC"


def test_label_studios_conll_may_have_spaces_in_a_type(open_data):
    content = "-DOCSTART- -X- O\nMira -X- _ B-First name\nAnn -X- _ I-First name\nran -X- _ O\n\n"
    content += "Bo -X- _ B-First name\n"
    assert tagged(open_data(content, "tags")[0]) == [
        "Mira/B-First name Ann/I-First name ran/O",
        "Bo/B-First name",
    ]
    with pytest.raises(ClozelabError, match="line 7: 5 columns"):
        open_data(content + "New York -X- _ O\nis -X- _ O\n", "tags")


@pytest.mark.parametrize(
    "names", [("instruction", "input", "output"), ("instruction", "context", "response")]
)
@pytest.mark.parametrize("write", [json.dumps, delimited])
def test_an_instruction_and_its_input_are_the_source(open_data, names, write):
    rows = [("Give the plural.", "mouse", "mice"), ("Name a colour.", "", "red"), ("Say hello.", "", "hello")]
    records = [dict(zip(names, row, strict=True)) | {"text": " ".join(row)} for row in rows]
    expected = [("Give the plural.\n\nmouse", "mice"), ("Name a colour.", "red"), ("Say hello.", "hello")]
    assert labelled(open_data(write(records), "texts")[0]) == expected
    asked = [{name: record[name] for name in names[:2]} for record in records]
    assert [each.text for each in open_data(write(asked), "texts", labelled=False)[0].examples] == [
        text for text, _ in expected
    ]


TURNS = [{"role": "user", "content": "Is it open?"}, {"role": "assistant", "content": "Until six."}]


@pytest.mark.parametrize("form", [form for form in FORMS if form != "chats"])
@pytest.mark.parametrize(
    "content",
    [
        jsonl({"source": "helpdesk", "messages": TURNS}, {"source": "helpdesk", "messages": TURNS}),
        jsonl({"messages": TURNS}),
        json.dumps([{"id": "a", "conversations": [{"from": "human", "value": "Hi there, you"}]}]),
        json.dumps(TURNS),
        jsonl(TURNS, TURNS),
        jsonl({"dialog": ["Hi", "Hello"]}, {"dialog": ["Bye", "So long"]}),
    ],
    ids=range(6),
)
def test_conversations_are_refused_by_name(open_data, content, form):
    with pytest.raises(ClozelabError, match="holds conversations"):
        open_data(content, form)


def test_one_stray_empty_line_does_not_join_twelve_texts(open_data):
    lines = [f"Text number {n}" for n in range(12)]
    content = "\n".join([*lines[:5], "", *lines[5:]])
    data, said = open_data(content, "plain")
    assert [each.text for each in data.examples] == lines
    assert "--documents blank" in said
    assert "a text on each line" in data.how_read
    assert len(open_data(content, "plain", documents="blank")[0].examples) == 2


def test_a_next_line_character_parts_two_words(open_data):
    for content in ("next\x85one", jsonl({"text": "next\x85one"})):
        assert [each.text for each in open_data(content, "plain")[0].examples] == ["next one"]


def test_a_lone_cr_is_part_of_a_text_unless_it_ends_rows(open_data):
    assert labelled(open_data("one\rtwo\tx\nthree\ty\nfour\tx\n")[0])[0] == ("one two", "x")
    assert len(open_data("text\tlabel\none\tx\rtwo\ty\nthree\tx\n")[0].examples) == 3


@pytest.mark.parametrize(
    ("content", "form", "message"),
    [
        (
            jsonl({"text": "a", "label": 1}, {"text": ["b", "c"], "label": 0}),
            "classes",
            "line 2: “text” holds a list",
        ),
        (
            jsonl({"text": "a", "label": "x"}, {"text": "b", "label": {"why": 1}}),
            "classes",
            "line 2: .* not a class",
        ),
        (jsonl({"input": "a", "output": ["b", "c"]}), "texts", "record 1: “output” holds a list"),
        (jsonl({"tokens": [["a"]], "tags": ["O"], "id": 1}), "tags", "not a list of words"),
        ('tokens,tags\n"[a, b]","[O, B-X]"\n', "tags", "line 2: .* not a list of words"),
        ("text,label\n\"['a', 'b']\",x\n\"['c']\",y\n", "classes", "holds lists or objects"),
        (jsonl({"text": "Tom", "label": [[0, 3, "PER"]]}), "classes", "--task tagging"),
        (jsonl({"tokens": ["Tom"], "ner_tags": ["B-PER"], "id": 1}), "classes", "--task tagging"),
        ("Tom\tB-PER\nran\tO\n\nBo\tB-PER\nsat\tO\n", "classes", "--task tagging"),
        ("Tom B-PER\nran O\noff O\n", "classes", "--task tagging"),
        ("".join(f"{text}\t{label}\n" for text, label in REVIEWS), "tags", "--task classification"),
        (table_of(["x", "y"] * 2), "tags", "--task classification"),
        (table_of(["x", "y"] * 2), "numbers", "line 2: .*--task classification"),
        (
            jsonl({"instruction": "Say it now.", "input": "", "output": "It is said."}),
            "plain",
            "--task seq2seq",
        ),
        (table_of(["x", "", "", "", "y"]), "classes", r"only 2 of 5 rows .*line 3, 4, 5.*--allow-skipping"),
        (jsonl({"text": "Tom", "label": [[5, 9, "PER"]]}), "tags", "from 5 to 9"),
        (jsonl(*[{"text": "Tommy ran", "label": [[0, 4, "PER"]]}] * 6), "tags", "most spans"),
        (json.dumps([studio_task("a")]), "classes", "no task in it has been annotated"),
        (
            json.dumps({"train": [{"text": "a"}], "test": [{"text": "b"}]}),
            "plain",
            r"several lists .*train, test",
        ),
        (
            '{"text": "a", "label": 1}\n{"text": "b", "label": 0\n{"text": "c"}\n',
            "classes",
            "line 2: this is not valid",
        ),
        ({"train/good/1.txt": "a", "test/good/1.txt": "b"}, "classes", r"\(test, train\) are not classes"),
        ("user_id,text\n" + "1,some words here\n2,other words here\n" * 3, "classes", "has no labels"),
    ],
    ids=range(22),
)
def test_a_refusal_names_the_line_and_the_task_or_option_that_fits(open_data, content, form, message):
    with pytest.raises(ClozelabError, match=message):
        open_data(content, form)


def test_every_guess_can_be_overruled(open_data):
    assert len(open_data(table_of(["x", "", "", "", "y"]), allow_skipping=True)[0].examples) == 2
    assert labelled(open_data("dog, Hund\ncat, Katze\n", "texts", separator="comma")[0])[1] == (
        "cat",
        "Katze",
    )
    assert labelled(open_data("a, b@x\nc, d@y\n", separator="@")[0]) == [("a, b", "x"), ("c, d", "y")]
    assert labelled(open_data("text,label\nдом,x\n".encode("koi8-r"), encoding="koi8-r")[0]) == [("дом", "x")]
    assert open_data("text,label\n[1],x\n[2],y\n", text="text")[0].examples[0].text == "[1]"
    assert "looks like UTF-8" in open_data("text,label\ncafé,x\n", encoding="cp1252")[1]
    with pytest.raises(ClozelabError, match="“hex” is not an encoding"):
        open_data("", encoding="hex")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Très bon café, et déjà vu", "cp1252"),
        ("It’s “fine” – and only £5", "cp1252"),
        ("Schöne Grüße aus München", "mac-roman"),
        ("Это очень хороший фильм, мне понравилось", "cp1251"),
        ("この映画はとても面白かったです", "cp932"),
        ("这部电影非常好看，我很喜欢", "gbk"),
        ("a +AGEAYgBj- ~{<:Ky~} \x1b[31m b", "utf-8"),
    ],
)
def test_the_encoding_is_guessed_and_shown(open_data, text, encoding):
    data, said = open_data(f"text\tlabel\n{text}\tx\n".encode(encoding))
    assert data.examples[0].text == text
    assert data.how_read.endswith(data.found.encoding)
    assert (f"was read as {data.found.encoding}" in said) == (encoding != "utf-8")


def test_a_table_past_the_limit_is_refused_before_it_is_filled(open_data):
    with pytest.raises(ClozelabError, match="30,001 columns"):
        open_data(jsonl(*({"text": "a", f"key{n}": 1} for n in range(30_000))))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "1\tFC\tB-ORG\tO\n2\tBasel\tI-ORG\tB-LOC\n3\tsiegt\tO\tO\n",
            "FC/B-ORG Basel/I-ORG siegt/O",
        ),
        ("Basel NNP B-NP B-LOC\nwins VBZ B-VP O\n", "Basel/B-LOC wins/O"),
    ],
    ids=["nested entities", "chunks"],
)
def test_the_right_one_of_several_columns_gives_the_tags(open_data, content, expected):
    data, said = open_data(content, "tags")
    assert tagged(data) == [expected]
    assert "and not from" in said


def test_entity_types_that_are_spelled_almost_alike_are_named(open_data):
    rows = [{"text": "Tom ran", "label": [[0, 3, kind]]} for kind in ("PER", "PER", "per")]
    data, said = open_data(jsonl(*rows, {"text": None, "label": [[0, 3, "PER"]]}), "tags")
    assert len(data.examples) == 3
    assert "“per” (1) and “PER” (2)" in said
    assert "1 row with no text" in said


@pytest.mark.parametrize("wrap", ["Details\t\t\tValues\n{}", "```tsv\n{}```\n"], ids=["captions", "fence"])
def test_what_stands_around_a_table_is_no_example(open_data, wrap):
    rows = [f"{n}\t{text}\t{text} indeed\t{n % 2}\n" for n, (text, _) in enumerate(REVIEWS)]
    data, _ = open_data(wrap.format("a_id\tleft\tright\tsame\n" + "".join(rows)))
    assert labelled(data) == [(text, str(n % 2)) for n, (text, _) in enumerate(REVIEWS)]
