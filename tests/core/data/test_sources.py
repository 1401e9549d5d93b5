"""Labels in a file of their own or before the text, splits, several files, and indentation."""

import json
from pathlib import Path

import pytest

import clozelab
from core.data.files.table import place_of
from core.data.options import ReadOptions
from core.data.reading import FORMS, read_examples
from core.jobs.errors import ClozelabError
from tests.support.jobs import finish
from tests.support.layouts import jsonl

CODE = "    x = 1\n    return x"
SPLITS = {"val": [["c", "x"]], "train": [["a fine film", "x"], ["a dull one", "y"]], "more": [["d", "z"]]}


def pairs(data):
    return [(each.text, each.target) for each in data.examples]


def turn(role, content):
    return {"role": role, "content": content}


@pytest.fixture
def read(tmp_path):
    def read(files, form="classes", *, parallel=False, **options):
        for name, content in files.items():
            (tmp_path / name).write_text(content, encoding="utf-8")
        paths = tuple(tmp_path / name for name in files)
        source = Path(",".join(map(str, paths))) if parallel else paths
        return finish(read_examples(source, ReadOptions(**options), FORMS[form]))[1]

    return read


@pytest.mark.parametrize(
    ("form", "labels", "expected"),
    [
        ("classes", "good\nbad\nGood\n\n", ["good", "bad", "good"]),
        ("numbers", "1,5\n2\n3,25", ["1.5", "2", "3.25"]),
        ("label_sets", "a|b\nb\n\n", ["a|b", "b", ""]),
        ("tags", "O O O\nB-X O\nO O", ["O O O", "B-X O", "O O"]),
    ],
)
def test_a_file_of_texts_and_one_of_labels(read, form, labels, expected):
    texts = ['Warm, "clever" film', "Dull, slow", "Good fun"]
    data = read({"x": "\n".join(texts), "y": labels}, form, parallel=True)
    assert pairs(data) == list(zip(texts, expected, strict=True))


@pytest.mark.parametrize(
    "files",
    [
        {"x.txt": "text\nWarm, clever\nDull\n", "y.txt": "label\n1\n0\n"},
        {"x.csv": 'review\n"Warm, clever"\nDull\n', "y.csv": "sentiment\n1\n0\n"},
        {"x.csv": ',text\n7,"Warm, clever"\n3,Dull\n', "y.csv": ",label\n7,1\n3,0\n"},
        {"x.json": '["Warm, clever", "Dull"]', "y.txt": "1\n0\n"},
    ],
)
def test_texts_and_labels_with_headers_or_as_tables(read, files):
    assert pairs(read(files, parallel=True)) == [("Warm, clever", "1"), ("Dull", "0")]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"x.csv": "id,text\n7,a b c\n3,c d e", "y.csv": "id\n7\n3"}, "has no labels"),
        ({"x": "a b\nc d\ne f", "y": "1\n0"}, "x has 3 lines and y has 2"),
        ({"y": "1\n0\n1", "x": "a warm film\na dull film\na fine film"}, "labels seem to come first"),
        (
            {"x.csv": "id,text\n7,a b\n3,c d", "y.csv": "id,label\n3,1\n7,0"},
            "line 2: “id” is not as in x.csv",
        ),
    ],
)
def test_texts_and_labels_that_do_not_match_are_refused(read, files, said):
    with pytest.raises(ClozelabError, match=said):
        read(files, parallel=True)


@pytest.mark.parametrize(
    ("form", "labels", "options"),
    [
        ("classes", ["1", "0"], {}),
        ("classes", ["DESC:manner", "HUM:ind"], {}),
        ("classes", ["sport", "politics"], {"separator": "space"}),
        ("numbers", ["4.5", "-1"], {}),
        ("label_sets", ["a|b", "b"], {"separator": "space"}),
    ],
)
def test_a_label_a_space_and_the_text(open_data, form, labels, options):
    texts = ["a warm , clever film .", "dull , 1,000 times ."[: 20 if not options else 4]]
    content = "\n".join(map(" ".join, zip(labels, texts, strict=True)))
    assert pairs(open_data(content, form, **options)[0]) == list(zip(texts, labels, strict=True))


def test_a_first_word_is_not_always_a_label(open_data):
    assert pairs(open_data("1 star,bad\n0 stars,worse\n1 more,bad")[0])[0] == ("1 star", "bad")
    for content in ("What is it\nWho is it\n" * 9, "1 First line\n2 Second line\n3 Third line"):
        with pytest.raises(ClozelabError, match=r"has no labels.*--separator space"):
            open_data(content)
    assert open_data("2 tickets please\n5 rooms", labelled=False)[0].examples[0].text == "2 tickets please"
    assert open_data("1 a film\n0 dull", labelled=False)[0].examples[0].text == "a film"
    assert open_data("1 a film\n0 dull", labelled=False, separator="none")[0].examples[0].text == "1 a film"


@pytest.mark.parametrize(
    ("content", "form", "options", "first"),
    [
        (
            '"good film" pos\n"bad film here" neg\n"x y" pos',
            "classes",
            {"separator": "space"},
            ("good film", "pos"),
        ),
        (
            'id text label\n1 "a b" pos\n2 "c d" neg\n3 dull',
            "classes",
            {"separator": "space"},
            ("a b", "pos"),
        ),
        (
            "2 bedroom flat in Leeds, 950\n3 bedroom house, 1400",
            "numbers",
            {},
            ("2 bedroom flat in Leeds", "950"),
        ),
        (
            "URGENT win 500,1\nURGENT call,1\nHELLO at 5,0\nHELLO at 12,0",
            "classes",
            {},
            ("URGENT win 500", "1"),
        ),
        ("NOT good\nVERY good\nNOT worth it\nVERY fine", "classes", {"labelled": False}, ("NOT good", "")),
        ("1 star is too many", "classes", {"labelled": False}, ("1 star is too many", "")),
    ],
)
def test_a_table_or_a_plain_text_keeps_its_first_word(open_data, content, form, options, first):
    assert pairs(open_data(content, form, **options)[0])[0] == first


def test_offsets_do_not_count_the_padding_of_every_row(open_data):
    row = ', Nokia opened here,"[[0,5,""ORG""]]"\n'
    assert (
        open_data(f"id,text,spans\n1{row}2{row}", "tags", "a.csv")[0].examples[0].text == "Nokia opened here"
    )


def test_parallel_files_keep_indentation(tmp_path):
    (tmp_path / "a").write_text("Write it.\n")
    (tmp_path / "b").write_text("    return x\n")
    found = clozelab.inspect_data(f"{tmp_path / 'a'},{tmp_path / 'b'}", task="seq2seq")
    assert found.rows[0]["label"] == "    return x"


def test_a_split_is_chosen_by_name(open_data):
    content = json.dumps(SPLITS)
    data, _ = open_data(content, split="train")
    assert pairs(data) == [("a fine film", "x"), ("a dull one", "y")]
    assert "the split “train”" in data.how_read
    assert len(open_data(content, split="train+more")[0].examples) == 3
    texts = json.dumps({"train": ["one text"], "test": ["another"]})
    assert open_data(texts, "plain", split="test")[0].examples[0].text == "another"
    for given, split, said in (
        (content, None, r"\(val, train, more\)\. Choose the split"),
        (content, "dev", "no split “dev”. It has: val, train, more"),
        ("text,label\na,b", "train", "no split “train”"),
    ):
        with pytest.raises(ClozelabError, match=said):
            open_data(given, split=split)


@pytest.mark.public_data
def test_clinc150(datasets):
    for split, count, labels in (("train", 7500, 150), ("val", 3000, 150), ("test+oos_test", 5500, 151)):
        _, data = finish(read_examples(datasets / "clinc150/data_small.json", ReadOptions(split=split)))
        assert (len(data.examples), len(data.label_counts)) == (count, labels)


def test_several_files_are_one_set_with_one_spelling_of_each_label(read):
    other = jsonl({"sentiment": "Good", "review": "Lovely", "stars": 5})
    data = read({"a.csv": "text,label\nFine,good\nPoor,bad\nGreat,good", "b.jsonl": other + "\n" + other})
    assert pairs(data)[2:4] == [("Great", "good"), ("Lovely", "good")]
    assert data.label_counts == {"bad": 1, "good": 4}
    assert [place_of(each.line) for each in data.examples[2:4]] == [("a.csv", 4), ("b.jsonl", 1)]
    assert data.table.names == ("file", "text", "label", "stars")
    assert data.table.rows[3].cells == ["b.jsonl", "Lovely", "Good", "5"]
    with pytest.raises(ClozelabError, match="has pairs of texts, and the other does not"):
        read({"a.csv": "text,label\nFine,good", "b.csv": "text1,text2,label\na,b,good"})


@pytest.mark.parametrize("options", [{}, {"text": "prompt"}, {"text": "prompt", "label": "completion"}])
@pytest.mark.parametrize(("plain_prompt", "plain_answer"), [(False, False), (True, False), (False, True)])
def test_a_prompt_and_its_completion_are_one_conversation(open_data, options, plain_prompt, plain_answer):
    earlier = [turn("system", "Be brief."), turn("user", "Hi"), turn("assistant", "Hello")] * (
        not plain_prompt
    )
    asked, answer = turn("user", "Write the body."), turn("assistant", CODE)
    record = {
        "prompt": asked["content"] if plain_prompt else [*earlier, asked],
        "completion": CODE if plain_answer else [answer],
    }
    data, said = open_data(jsonl(record), "chats", **options)
    assert [each._asdict() for each in data.examples[0].turns] == [*earlier, asked, answer]
    assert (data.found.columns, said) == (("prompt", None, "completion"), "")
    data, _ = open_data(jsonl(record, record), "chats", labelled=False, **options)
    assert [each._asdict() for each in data.examples[0].turns] == [*earlier, asked]


@pytest.mark.parametrize("form", ["texts", "chats"])
def test_indentation_is_kept_and_padding_is_not(open_data, form):
    for content, expected in (
        (jsonl({"source": "\tif x:", "target": f"\r\n{CODE}\n"}), ("\tif x:", CODE)),
        (jsonl({"prompt": "Fine?", "completion": " yes"}), ("Fine?", "yes")),
        (
            jsonl({"instruction": "Fix it.", "input": CODE, "output": "  pass"}),
            (f"Fix it.\n\n{CODE}", "  pass"),
        ),
        (f'source,target\n  padded,"{CODE}"', ("padded", CODE)),
    ):
        if form == "texts" or "instruction" not in content:
            assert pairs(open_data(content, form)[0]) == [expected]
