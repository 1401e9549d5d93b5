import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.probe_sets.items import SetSource
from core.data.probe_sets.reading import read_set, starter_text
from core.jobs.errors import ClozelabError
from tests.support.jobs import finish, notices

PAIRS = [
    ("Well, the keys are here.", "Well, the keys is here."),
    ("She likes tea.", "She like tea."),
    ("We saw it.", "Us saw it."),
]


def read(text="", *files, **options):
    events, found = finish(read_set(SetSource(files, text, **options)))
    return found, notices(events)


def table(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def json_lines(*names):
    return "\n".join(
        json.dumps(dict(zip(names, pair, strict=True)) | {"pairID": str(n)}) for n, pair in enumerate(PAIRS)
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", json_lines("sentence_good", "sentence_bad")),
        ("a.csv", table([("Bad", "id", "Good"), *((bad, n, good) for n, (good, bad) in enumerate(PAIRS))])),
        ("a.csv", table(PAIRS)),
        ("a.csv", table([("grammatical", "ungrammatical"), *PAIRS], ";")),
        ("a.tsv", table(PAIRS, "\t")),
        ("a.txt", table(PAIRS, "\t")),
        ("a.txt", table([("good", "bad"), *PAIRS])),
        ("a.tsv", table([("first", "second"), *PAIRS], "\t")),
        ("a.txt", "\n".join(map(" | ".join, PAIRS))),
        ("a.json", json.dumps(PAIRS)),
    ],
)
def test_pairs_in_any_layout_from_a_file_or_pasted(tmp_path, name, content):
    (path := tmp_path / name).write_text(content, encoding="utf-16")
    assert [item.texts for item in read("", path)[0].items] == PAIRS
    if content != table(PAIRS):  # with no header and no file name, commas are punctuation
        assert [item.texts for item in read(content.replace("\r", ""))[0].items] == PAIRS


def test_a_guessed_order_is_said_and_can_be_overridden():
    text = table([("first", "second"), *PAIRS], "\t").replace("\r", "")
    assert "“first” is taken for the acceptable sentence" in read(text)[1]
    assert [item.texts[::-1] for item in read(text, columns={"good": "second"})[0].items] == PAIRS


def test_three_columns_of_sentences_are_not_guessed_at():
    text = "\n".join("\t".join((*pair, f"And one more {n}.")) for n, pair in enumerate(PAIRS))
    with pytest.raises(ClozelabError, match="not clear which"):
        read(text)
    assert "the text in “column 3” is not used" in read(text, columns={"good": "1", "bad": "2"})[1]


@pytest.mark.parametrize(
    ("name", "header", "bad_row", "said"),
    [
        ("a.jsonl", "", '{"good": "cut sh', "1 row of broken JSON (line 2)"),
        ("a.jsonl", "", '{"good": "Only one."}', "1 row with an empty sentence (line 2)"),
        ("a.jsonl", "", '{"good": {"a": [1]}, "bad": "It."}', "in place of a text (line 2)"),
        ("a.jsonl", "", "17", "no object with named fields (line 2)"),
        ("a.csv", "good,bad\n", "Oh, no.,Oh no.", "1 row with more than 2 cells (line 3)"),
        ("a.csv", "good,bad\n", "It [MASK].,It is.", "1 row with a mask in a pair (line 3)"),
        ("a.txt", "", "Only one sentence.", "1 row with a sentence among pairs (line 2)"),
        ("a.txt", "", "The {thing} [is|are] here.", "no word list for {thing} (line 2)"),
        ("a.txt", "", "a | b | c", "more than two sentences (line 2)"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_kept(tmp_path, name, header, bad_row, said):
    rows = {
        "a.jsonl": json_lines("good", "bad"),
        "a.csv": table(PAIRS),
        "a.txt": "\n".join(map(" | ".join, PAIRS)),
    }
    first, *rest = rows[name].splitlines()
    (path := tmp_path / name).write_text(header + "\n".join([first, bad_row, *rest]))
    found, reported = read("", path)
    assert [item.texts for item in found.items] == PAIRS
    assert said in reported


def test_templates_groups_and_lists_in_step():
    found, _ = read(
        "who = He, She\nland/city = Peru/Lima, Chad/N'Djamena\n"
        "# Facts\n{who} saw [MASK] in {land}. | {city} | it\n"
        "who = We\n# More\n{who} and {who} [MASK]. | sat"
    )
    assert [(*item.texts, item.answers, item.group, item.line) for item in found.items] == [
        ("He saw [MASK] in Peru.", ("Lima", "it"), "Facts", 4),
        ("He saw [MASK] in Chad.", ("N'Djamena", "it"), "Facts", 4),
        ("She saw [MASK] in Peru.", ("Lima", "it"), "Facts", 4),
        ("She saw [MASK] in Chad.", ("N'Djamena", "it"), "Facts", 4),
        ("We and We [MASK].", ("sat",), "More", 7),
    ]
    assert read("He has [not|] left.")[0].items[0].texts == ("He has not left.", "He has left.")
    assert read("x = 1, so it holds.")[0].items[0].texts == ("x = 1, so it holds.",)


def test_lama_and_a_table_of_cloze_items():
    lama = {
        "masked_sentences": ["Lima is in [MASK]."],
        "obj_label": "Peru",
        "predicate_id": "P17",
        "sub_label": "Lima",
    }
    assert read(json.dumps(lama))[0].items[0][:3] == (("Lima is in [MASK].",), ("Peru",), "P17")
    assert read("Bees make <mask>.\thoney|wax\nCows eat [MASK].\tgrass")[0].items[0].answers == (
        "honey",
        "wax",
    )


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (
            "n = "
            + ",".join(map(str, range(99)))
            + "".join(f"\n{each} = " + ",".join("x" * 99) for each in "ab")
            + "\n{n}{a}{b}",
            "this makes 970,299",
        ),
        ("a/b = 1/2, 3\n{a}", "“3” needs one word for each of a/b"),
        ("It is [MASK].", "a mask and no answer"),
        ("# Only a heading", "has no item to score"),
    ],
)
def test_what_is_no_set_is_refused(text, why):
    with pytest.raises(ClozelabError, match=why):
        read(text)


def test_files_are_groups_and_must_be_of_one_kind(tmp_path):
    for name, text in (
        ("a.txt", "It [is|are].\nHe [is|am]."),
        ("b.txt", "We [are|is]."),
        ("c.txt", "Plain."),
    ):
        (tmp_path / name).write_text(text)
    assert read("", tmp_path / "a.txt", tmp_path / "b.txt", limit=1)[0].groups == {"a": [0], "b": [1]}
    with pytest.raises(ClozelabError, match=r"a\.txt holds pairs and c\.txt holds sentences"):
        read("", tmp_path / "a.txt", tmp_path / "c.txt")


def test_the_starter_set_reads_without_a_notice():
    found, said = read(starter_text())
    assert (str(found), said) == ("24 pairs in 4 groups", "")


_SENTENCE = st.lists(st.text("abé,;'\"|.", min_size=1, max_size=5), min_size=2, max_size=5).map(
    lambda words: "A " + " ".join(words)
)


@given(
    st.lists(st.tuples(_SENTENCE, _SENTENCE), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.permutations(range(4)),
)
def test_named_columns_in_any_order_give_the_same_pairs(tmp_path_factory, pairs, separator, order):
    rows = [
        ("sentence_good", "sentence_bad", "UID", "id"),
        *((*pair, "g", n) for n, pair in enumerate(pairs)),
    ]
    path = tmp_path_factory.mktemp("sets") / "a.csv"
    path.write_text(table([[row[place] for place in order] for row in rows], separator), encoding="utf-8-sig")
    assert [(item.texts, item.group) for item in read("", path)[0].items] == [(pair, "g") for pair in pairs]


@pytest.mark.parametrize(
    "content",
    [
        "prefix,good,bad\nThe keys to it,are,is\nThe key to them,is,are\n",
        "sentence,correct,wrong\nThe keys to it [MASK],are,is\nThe key to them [MASK],is,are\n",
        "The keys to it [are|is]\tnumber\nThe key to them [is|are]\tnumber\n",
        "# A\nThe keys to it are\tThe keys to it is\n# B\nThe key to them is\tThe key to them are\n",
    ],
)
def test_a_pairs_words_are_never_scored_without_their_sentence(content):
    assert [item.texts for item in read(content)[0].items] == [
        ("The keys to it are", "The keys to it is"),
        ("The key to them is", "The key to them are"),
    ]


@pytest.mark.parametrize("content", ["Bees make ___. | honey", "sentence,answer\nCows give [mask].,milk"])
def test_another_kind_of_blank_is_named(content):
    with pytest.raises(ClozelabError, match=r"a blank that is not written \[MASK\]"):
        read(content)


def test_verdicts_are_no_sentences_and_alike_files_are_two_groups(tmp_path):
    assert read("sentence,grammatical\nHe left it.,yes\nHim left it.,no\n")[0].items[0].texts == (
        "He left it.",
    )
    assert read("sentence,correct\nBees make [MASK].,honey\n")[0].items[0].answers == ("honey",)
    files = [tmp_path / f"exp.{name}.txt" for name in "ab"]
    for file in files:
        file.write_text("It [is|are] here.")
    assert list(read("", *files)[0].groups) == ["exp.a", "exp.b"]
