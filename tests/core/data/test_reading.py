import csv
import gzip
import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.data.examples import Example
from core.data.files import text as text_files
from core.data.labels.names import match_labels
from core.data.options import ReadOptions
from core.data.reading import FORMS, read_examples
from core.data.splits import check_leakage, hold_out
from core.jobs.errors import ClozelabError
from tests.support.jobs import finish, notices, value_of
from tests.support.tiny_models import SAMPLE

ROWS = [
    ("Très bon café, really; no doubt", "good"),
    ('He said "never again"', "bad"),
    ("A naïve plot, déjà vu", "bad"),
    ("Worth every penny", "good"),
]
EXAMPLES = tuple(Example(*row) for row in ROWS)


def written(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


CLEAN = written([("text", "label"), *ROWS])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "data.csv"

    def read(content, **columns):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        events, data = finish(read_examples(path, ReadOptions(**columns)))
        return replace(data, examples=tuple(each.changed(line=0) for each in data.examples)), notices(events)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\r\n", "\r"),
        CLEAN.replace("\r\n", "\r\n\r\n,\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode()),
        "Reviews, 2024\n\n" + CLEAN,
        "sep=;\n" + written([("text", "label"), *ROWS], delimiter=";"),
        written([("text", "label"), *ROWS], delimiter="|", quoting=csv.QUOTE_ALL),
        written([("text", "label"), *ROWS], delimiter="\t"),
        written(ROWS),
        written([("Meinung", "Urteil"), *ROWS]),
        written([("", "Label ", "Text"), *((n, label, text) for n, (text, label) in enumerate(ROWS))]),
        written([(n, label, text) for n, (text, label) in enumerate(ROWS)]),
        "".join(f"{text}\t{label}\n" for text, label in ROWS),
        CLEAN.replace("penny,good", "penny, GOOD "),
        CLEAN + "text,label\n",
    ],
    ids=range(19),
)
def test_files_as_people_save_them(read, content):
    assert read(content)[0].examples == EXAMPLES


@given(
    st.lists(
        st.text("ab ,;\"\n'é\u0085|", max_size=12).map(lambda text: f"x{text}x"), min_size=2, max_size=8
    ),
    st.sampled_from(",;\t"),
)
def test_whatever_a_csv_writer_writes_is_read_back(read, texts, separator):
    rows = [(text, "ab"[index % 2]) for index, text in enumerate(texts)]
    data, _ = read(written([("text", "label"), *rows], delimiter=separator))
    assert data.examples == tuple(Example(*row) for row in rows)


@given(st.binary(max_size=60) | st.text('a1,\t"\n ', max_size=40).map(str.encode))
def test_any_bytes_give_examples_or_a_message(read, content):
    try:
        outcome = read(content)[0].examples
    except ClozelabError as error:
        outcome = "data.csv" in str(error)
    assert outcome


@pytest.mark.parametrize("separator", ["\t", ","])
def test_stray_quotes_swallow_no_rows(read, separator):
    texts = ['"It begins well', "a\u0085b", 'and ends at 6"', '"Great" is too kind', "plain"]
    data, _ = read("".join(f"{text}{separator}{index % 2}\n" for index, text in enumerate(texts)))
    assert [example.text for example in data.examples] == texts


def test_skipped_rows_are_reported_with_their_lines(read):
    data, said = read(CLEAN + "no label,\n,bad\n")
    assert data.examples == EXAMPLES
    assert "skipped 2 rows with no text or no label (line 6, 7)" in said


def test_spreadsheet_leftovers(read):
    data, said = read("text,label\n" + "a,1e+00\nb,0\n" * 5 + "c,#DIV/0!\nd,NaN\nTotal,5\n")
    assert data.label_counts == {"0": 5, "1": 5, "5": 1}
    assert "skipped 2 rows" in said
    assert "only one row has the label 5" in said


def test_a_line_break_in_the_first_cell(read):
    assert read('"two\nlines"\t1\nb\t0\nc\t1\n')[0].examples[0] == Example("two\nlines", "1")


def test_whole_numbers_have_one_spelling(read):
    assert read("text;label\na;1,0\nb;1\nc;10\nd;2.0\n")[0].label_counts == {"1": 2, "2": 1, "10": 1}


def test_pairs_and_chosen_columns(read):
    content = "premise,hypothesis,label,stars\na b,c,yes,1\nd e,f,no,2\n"
    assert read(content)[0].examples[0] == Example("a b", "yes", "c")
    assert read(content, text="2", label="Stars")[0].examples[0] == Example("c", "1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "no rows"),
        ("one\ntwo\n", "only one column"),
        ("text,label\na,b\nc, d,e\nf,g\n", "line 3: 3 cells"),
        ("text,mood,stars\n" + "aa bb,up,1\ncc dd,down,2\n" * 3, r"holds the label \(mood, stars\)"),
        (b"PK\x03\x04....", "spreadsheet"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (CLEAN.encode() + b"\xff,bad\n", "line 6: this is not valid utf-8"),
    ],
    ids=range(8),
)
def test_bad_files_name_the_cause(read, content, message):
    with pytest.raises(ClozelabError, match=message):
        read(content)


def test_the_size_limit_holds_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_BYTES", 1000)
    with pytest.raises(ClozelabError, match="holds more than"):
        read(gzip.compress(CLEAN.encode() * 50))


def test_the_starter_sample():
    data = value_of(read_examples(SAMPLE, ReadOptions()))
    assert data.label_counts == {"food": 90, "sport": 90, "technology": 90, "travel": 90}
    assert len({example.text for example in data.examples}) == 360


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("name", "examples", "classes"),
    [
        ("sst2/train.tsv", 67349, 2),
        ("sst2/dev.tsv", 872, 2),
        ("uci_sentiment/imdb_labelled.txt", 1000, 2),
        ("uci_sentiment/yelp_labelled.txt", 1000, 2),
        ("uci_sentiment/amazon_cells_labelled.txt", 1000, 2),
        ("rte/train.tsv", 2490, 2),
        ("sib200/deu_Latn/train.tsv", 701, 7),
    ],
)
def test_public_files(datasets, name, examples, classes):
    data = value_of(read_examples(datasets / name, ReadOptions()))
    assert (len(data.examples), len(data.label_counts)) == (examples, classes)
    assert bool(data.found.pair) == name.startswith("rte")


def test_a_sorted_file_is_split_in_proportion_with_duplicates_on_one_side():
    examples = [Example(f"a{n // 2}", "a") for n in range(160)] + [Example(f"b{n}", "b") for n in range(20)]
    training, held = hold_out([*examples, Example("alone", "c")], 0.25, seed=0)
    assert [sum(each.label == label for each in held) for label in "abc"] == [40, 5, 0]
    assert not list(check_leakage(training, held, "held"))
    assert "shares 1 example" in notices(check_leakage(training, [training[0], *held], "held"))
    assert held != hold_out(examples, 0.25, seed=1)[1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,x\nb,x\n", "only one label"),
        ("".join(f"a,{n}\n" for n in range(50)), "does not look like class labels"),
    ],
    ids=["one", "all different"],
)
def test_labels_that_cannot_be_learned(read, rows, message):
    with pytest.raises(ClozelabError, match=message):
        FORMS["classes"].check(read("text,label\n" + rows)[0])


def test_labels_match_by_name_and_by_index_only_when_the_counts_agree():
    classes = ("NEGATIVE", "POSITIVE")
    events, matched = finish(match_labels(["positive", "negative", "neutral"], classes))
    assert matched == {"positive": 1, "negative": 0}
    assert "positive → POSITIVE" in notices(events)
    assert "no class for neutral" in notices(events)
    assert value_of(match_labels(["0", "1"], classes)) == {"0": 0, "1": 1}
    assert value_of(match_labels(["0", "1"], ("1", "0"))) == {"0": 1, "1": 0}
    for labels in (["0", "1", "2"], ["1", "2"], ["good", "bad"]):
        with pytest.raises(ClozelabError, match="do not match"):
            value_of(match_labels(labels, classes))


def test_a_cell_may_pass_the_limit_of_csv_and_the_callers_limit_stays(read):
    limit = csv.field_size_limit()
    text = "a, " * limit + "b"
    data, _ = read(f'text,label\n"{text}",x\nshort,y\n')
    assert (data.examples[0].text, csv.field_size_limit()) == (text, limit)
