"""Every kind of file, for every task."""

import csv
import gzip
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from core.data import catalogue
from core.data.examples import UNKNOWN
from core.data.options import ReadOptions
from core.data.reading import FORMS, read_examples
from core.jobs.errors import ClozelabError
from core.tasks.registry import TASKS
from tests.support.jobs import finish, last, notices, value_of
from tests.support.layouts import as_parquet, workbook

RECORDS = [
    {"text": "Zoë's, café", "label": "good"},
    {"text": "=2", "label": "bad"},
    {"text": "a\nb", "label": "good"},
]


@pytest.fixture(scope="module")
def read(open_data):
    def read(content, form="classes", name="data"):
        data, said = open_data(content, form, name)
        return data.examples, said

    return read


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS, indent=1),
        json.dumps({"version": 1, "data": RECORDS}),
        json.dumps({name: [each[name] for each in RECORDS] for name in ("text", "label")}),
        json.dumps(
            {name: {str(n): each[name] for n, each in enumerate(RECORDS)} for name in ("text", "label")}
        ),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
        gzip.compress("\n".join(map(json.dumps, RECORDS)).encode("utf-16")),
        workbook(
            [
                ["My reviews"],
                [],
                [None, "Text", "Label"],
                *([None, each["text"], f" {each['label']}"] for each in RECORDS),
            ]
        ),
        "```json\n// my reviews\n" + "\n".join(map(json.dumps, RECORDS)) + "\n```",
        as_parquet(RECORDS),
        as_parquet(
            [each | {"label": int(each["label"] == "good")} for each in RECORDS],
            {"label": {"names": ["bad", "good"]}},
        ),
    ],
    ids=range(10),
)
def test_every_format_gives_the_same_examples(read, content):
    assert [{"text": each.text, "label": each.label} for each in read(content)[0]] == RECORDS


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4,5", "1,250", "3"], [4.5, 1.25, 3]),
        (["1,250.5", "2,000", "−.5"], [1250.5, 2000, -0.5]),
        (["1.250,5", "2.000", "1 200"], [1250.5, 2000, 1200]),
        (["1.250", "1e-3", "2.000"], [1.25, 0.001, 2]),
    ],
)
def test_numbers_as_people_write_them(read, cells, numbers):
    content = "text;score\n" + "".join(f"a text;{cell}\n" for cell in cells) + "Total;9\n"
    assert [float(each.label) for each in read(content, "numbers")[0]] == numbers


@pytest.mark.parametrize(
    "tags",
    [
        "B-PER I-PER O B-LOC B-LOC",
        "I-PER I-PER O I-LOC B-LOC",
        "B-PER E-PER O S-LOC S-LOC",
        "b-PER L-PER o U-LOC U-LOC",
    ],
)
@pytest.mark.parametrize(
    "line", ["{word} {tag}", "{word}\t{tag}", "{word} NN I-NP {tag}", "{number}\t{word}\t{tag}\t-"]
)
def test_tagging_schemes_and_layouts(read, tags, line):
    words = ["Ada", "King", "#", "Rome", "#Paris"]
    sentence = "\n".join(
        line.format(number=n, word=w, tag=t)
        for n, (w, t) in enumerate(zip(words, tags.split(), strict=True), 1)
    )
    examples = read(f"-DOCSTART- -X- O O\n\n# sent_id = 1\n{sentence}\n \n\n# a comment\n{sentence}", "tags")[
        0
    ]
    assert [(list(each.words), " ".join(each.tags)) for each in examples] == [
        (words, "B-PER I-PER O B-LOC B-LOC")
    ] * 2


def test_conllu_ranges_and_lists_of_words(read):
    rows = [("1-2", "don't", "_"), ("1", "do", "AUX"), ("2", "n't", "PART"), ("2.1", "go", "VERB")]
    (example,) = read("".join(f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n" for n, word, tag in rows), "tags")[
        0
    ]
    assert (example.words, example.tags) == (("do", "n't"), ("AUX", "PART"))
    features = {"ner_tags": {"feature": {"names": ["O", "I-PER"]}}}
    (listed,) = read(
        as_parquet([{"tokens": ["I", "am", "Ada", "King"], "ner_tags": [0, 0, 1, 1]}], features), "tags"
    )[0]
    assert listed.tags == ("O", "O", "B-PER", "I-PER")


def test_questions_in_any_layout_and_offsets_that_are_out(read):
    context = "a cat and a cat"
    records = [
        {"question": "who?", "context": context, "answers": {"text": ["cat"], "answer_start": [11]}},
        {"question": "why?", "context": context, "answers": {"text": [], "answer_start": []}},
        {"question": "what?", "context": context, "answers": {"text": ["dog"], "answer_start": [2]}},
    ]
    examples, said = read("\n".join(map(json.dumps, records)), "answers")
    assert [each.answers for each in examples] == [((12, 15),), ()]
    assert "answer is not in its context (line 3)" in said
    assert read(f"Question,Context,Answer\nwho?,{context},cat\n", "answers")[0][0].answers == ((2, 5),)


def test_prose_wikitext_and_parallel_files(read, tmp_path):
    assert [(each.text, each.line) for each in read("one\ntwo\n \nthree\n", "plain")[0]] == [
        ("one\ntwo", 1),
        ("three", 4),
    ]
    assert read(" = A = \n \n a <unk> 1 @,@ 000 @-@ fold\n", "plain")[0][1].text == f"a {UNKNOWN} 1,000-fold"
    (tmp_path / "a,b.en").write_text("one\n\nthree\n")
    (tmp_path / "de.gz").write_bytes(gzip.compress(b"eins\nzwei\ndrei"))
    source = Path(f"{tmp_path / 'a,b.en'},{tmp_path / 'de.gz'}")
    events, data = finish(read_examples(source, ReadOptions(), FORMS["texts"]))
    assert [(each.text, each.label) for each in data.examples] == [("one", "eins"), ("three", "drei")]
    assert "one side empty (line 2)" in notices(events)
    (tmp_path / "a,b.en").write_text("one\n")
    with pytest.raises(ClozelabError, match=r"has 1 line and de\.gz has 3"):
        value_of(read_examples(source, ReadOptions(), FORMS["texts"]))


@pytest.mark.parametrize(
    ("content", "form", "message"),
    [
        ('{"text": "a", "label": 1}\n{"text": "b" "label": 0}', "classes", "line 2: this is not valid JSON"),
        ("text;score\naa;1,250\nbb;2,500\n", "numbers", "line 2: “1,250” may have a decimal comma"),
        ("text;score\naa;1\nbb;high\n", "numbers", "line 3: “high” is not a number"),
        ("a\tO\nb\tO\nc\n", "tags", "line 3: 1 columns"),
        ('{"tokens": ["a"], "tags": []}', "tags", "1 word, but 0 tags"),
        (b"PAR1 cut off", "classes", "damaged Parquet"),
        ("a,b\nc,d\n", "answers", "no column named “question”"),
    ],
)
def test_bad_files_name_the_cause_and_the_line(read, content, form, message):
    with pytest.raises(ClozelabError, match=message):
        read(content, form)


KEYS = st.sampled_from(
    [
        "text",
        "label",
        "data",
        "paragraphs",
        "qas",
        "context",
        "question",
        "answers",
        "tokens",
        "tags",
        "columns",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers() | st.text("a #\t\n1,", max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@pytest.mark.parametrize("form", sorted({spec.form.name for spec in TASKS.values()}))
@given(VALUES.map(json.dumps) | st.text('aO1-#,\t \n"{[', max_size=40))
def test_any_file_gives_examples_or_a_message(read, form, content):
    try:
        assert read(content, form)[0]
    except ClozelabError as error:
        assert len(str(error)) > 10  # noqa: PT017


_TASK_OF = {
    "sst2": "classification",
    "uci_sentiment": "classification",
    "rte": "classification",
    "sib200": "classification",
    "banking77": "classification",
}
_TASK_OF |= {
    "stsb": "regression",
    "wnut17": "tagging",
    "uner": "tagging",
    "ud_pos": "tagging",
    "xquad": "qa",
    "squad2": "qa",
    "e2e_nlg": "seq2seq",
}


def public_rows(datasets):
    with (datasets / "files.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.public_data
def test_every_labelled_public_file_gives_its_count(datasets):
    rows = public_rows(datasets)
    sources = {
        datasets / row["file"]: (_TASK_OF[name], row)
        for row in rows
        if (name := row["file"].split("/")[0]) in _TASK_OF
    }
    for row in (row for row in rows if row["file"].endswith(".en.gz")):
        english = datasets / row["file"]
        sources[Path(f"{english},{str(english).replace('.en.', '.de.')}")] = "seq2seq", row
    assert len(sources) == 33
    counts = {
        row["file"]: len(value_of(read_examples(path, ReadOptions(), TASKS[task].form)).examples)
        for path, (task, row) in sources.items()
    }
    assert counts == {row["file"]: int(row["rows"]) for _, row in sources.values()}


def serve(hub, monkeypatch, entry, contents):
    """The entry, with its files on the loopback server."""
    hub.repos["mirror"] = contents
    parts = {
        part: tuple(
            replace(file, url=f"{hub.url}/mirror/resolve/main/{file.name}") for file in getattr(entry, part)
        )
        for part in ("train", "validation", "others")
    }
    monkeypatch.setattr(catalogue, "public_sets", lambda: (replace(entry, **parts),))


@pytest.mark.public_data
def test_the_catalogue_has_every_file_with_an_address_and_each_set_downloads(datasets, hub, monkeypatch):
    sets, rows = catalogue.public_sets(), {row["url"]: row for row in public_rows(datasets) if row["url"]}
    # No task takes minimal pairs.
    rows = {url: row for url, row in rows.items() if not row["file"].startswith("blimp/")}
    assert {file.url: file.sha256 for each in sets for file in each.files} == {
        url: row["sha256"] for url, row in rows.items()
    }
    assert {task for each in sets for task in each.tasks} == set(TASKS)
    for each in sets:
        serve(
            hub,
            monkeypatch,
            each,
            {file.name: (datasets / rows[file.url]["file"]).read_bytes() for file in each.files},
        )
        fetched = last(catalogue.fetch_data(each.name), catalogue.DataFetched)
        assert each.licence in fetched.credit
        assert value_of(read_examples(fetched.train, ReadOptions(), TASKS[each.tasks[0]].form)).examples


def test_a_download_with_the_wrong_checksum_is_not_kept_and_a_good_one_works_offline(
    hub, monkeypatch, tmp_path
):
    file = catalogue.PublicFile("a.tsv", 4, hashlib.sha256(b"good").hexdigest(), "")
    entry = replace(catalogue.public_sets()[0], train=(file,))
    serve(hub, monkeypatch, entry, {"a.tsv": b"evil"})
    with pytest.raises(ClozelabError, match="SHA-256"):
        list(catalogue.fetch_data(entry.name))
    assert not list(tmp_path.rglob("a.tsv"))
    hub.repos["mirror"]["a.tsv"] = b"good"
    list(catalogue.fetch_data(entry.name))
    hub.status = 503
    assert last(catalogue.fetch_data(entry.name), catalogue.DataFetched).train.read_bytes() == b"good"


def test_a_hub_data_set_loads_by_name(hub):
    shards = (
        "en/train-00000-of-00002",
        "en/train-00001-of-00002",
        "en/validation-00000-of-00001",
        "de/train-00000-of-00001",
    )
    hub.repos["datasets/me/reviews"] = {f"{name}.parquet": as_parquet(RECORDS) for name in shards}
    with pytest.raises(ClozelabError, match="configurations: de, en"):
        list(catalogue.fetch_data("me/reviews"))
    fetched = last(catalogue.fetch_data("me/reviews:en"), catalogue.DataFetched)
    assert [
        len(value_of(read_examples(path, ReadOptions())).examples)
        for path in (fetched.train, fetched.validation)
    ] == [6, 3]
    with pytest.raises(ClozelabError, match="no such dataset"):
        list(catalogue.fetch_data("me/absent"))


@pytest.mark.parametrize(
    "content",
    [
        "tokens\ttags\nAda King left\tB-PER I-PER O\n",
        "Ada King left\tB-PER I-PER O\n",
        "word\ttag\nAda\tB-PER\nKing\tI-PER\nleft\tO\n",
        "id,tokens,ner_tags\n1,\"['Ada', 'King', 'left']\",\"['B-PER', 'I-PER', 'O']\"\n",
    ],
)
def test_tags_in_a_table(read, content):
    assert [(each.words, each.tags) for each in read(content, "tags")[0]] == [
        (("Ada", "King", "left"), ("B-PER", "I-PER", "O"))
    ]


def test_one_column_may_have_commas_and_semicolons(read):
    texts = ["I came; we lost", "Great, loved it", "plain", "a, b"]
    assert [
        each.text
        for each in read('text\nI came; we lost\nGreat, loved it\nplain\n"a, b"\n', "plain", "one.csv")[0]
    ] == texts


@pytest.mark.parametrize(
    ("content", "form", "first", "said"),
    [
        (
            "headline,source,label\n" + "a long headline here,bbc,x\nanother long headline,cnn,y\n" * 2,
            "classes",
            "a long headline here",
            "",
        ),
        ("text,label\ngood,x\ntext,y\n", "classes", "good", ""),
        (
            "english\tgerman\nthe dog runs\tder Hund rennt\nwe go home\twir gehen heim\n",
            "texts",
            "the dog runs",
            "header",
        ),
        (
            'text,label\nfine,pos\n"Best ever,pos\nawful,neg\nit is 5",neg\n',
            "classes",
            "fine",
            "line 3: a quoted cell",
        ),
        ("text,label\ngood,x\nbad,NA\n", "classes", "good", "NA is read as a class"),
        ("text;score\ngood;1.250\nbad;980\n", "numbers", "good", "read as a decimal point"),
    ],
)
def test_tables_that_could_be_misread(read, content, form, first, said):
    examples, told = read(content, form)
    assert (examples[0].text, said in told) == (first, True)


def test_parquet_times_in_nanoseconds_are_kept_whole(open_data, tmp_path):
    times = pyarrow.array([1_600_000_000_123_456_789] * 2, pyarrow.timestamp("ns"))
    parquet.write_table(pyarrow.table({"text": ["a", "b"], "label": ["x", "y"], "at": times}), tmp_path / "t")
    data, _ = open_data((tmp_path / "t").read_bytes())
    assert data.table.rows[0].cells == ["a", "x", "2020-09-13 12:26:40.123456789"]
