"""Data in memory gives what the same data gives from a file."""

import csv
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import clozelab
from core.storage.paths import data_folder
from tests.support.tiny_models import SENTENCES

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
FORMS = {
    "dictionaries": list,
    "generator": iter,
    "columns": lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.Table.from_pylist,
    "batch": pa.RecordBatch.from_pylist,
    "frames": lambda rows: [pd.DataFrame(rows[:9]), pl.DataFrame(rows[9:])],
    "bytes": lambda rows: pd.DataFrame(rows).map(str.encode),
    "dataset": lambda rows: type("Dataset", (list,), {"shape": (len(rows), 2)})(rows),
}
TEXTS = [" ".join(each.split()[:8]) for each in SENTENCES[:12]]


@pytest.fixture
def rows(colours):
    with colours.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_reads_as_its_file(rows, colours, form):
    found, expected = (
        clozelab.inspect_data(each, task="classification") for each in (FORMS[form](rows), colours)
    )
    assert (found.rows, found.labels) == (expected.rows, expected.labels)


def test_a_frames_gaps_numbers_and_lists_are_read_as_a_files():
    frame = pd.DataFrame({"text": [*TEXTS, None], "label": pd.array([0, 1] * 5 + [1, pd.NA, 0], "Int64")})
    for each in (frame, frame.astype({"label": float}), frame.astype({"label": "category"})):
        found = clozelab.inspect_data(each, task="classification")
        assert (found.labels, "12" in " ".join(found.notices)) == ({"0": 5, "1": 6}, True)
    tagged = pd.DataFrame({"tokens": [np.array(["Ann", "ran"])] * 3, "tags": [np.array(["B-PER", "O"])] * 3})
    assert list(clozelab.inspect_data(tagged, task="tagging").rows[0]["tags"]) == ["B-PER", "O"]


def test_a_run_from_a_frame_is_the_files_run_and_can_be_repeated(learner, rows, colours):
    def train(data):
        return clozelab.finetune(learner, task="classification", train=data, max_steps=5)

    run, frame = train(pd.DataFrame(rows)), pl.DataFrame(rows)
    assert run.rows == train(colours).rows == train(run.request.train).rows
    assert clozelab.evaluate(run.run, frame).metrics == clozelab.evaluate(run.run, colours).metrics
    assert clozelab.predict(run.run, frame).rows == clozelab.predict(run.run, colours).rows
    assert (
        clozelab.predict(run.run, frame["text"]).rows == clozelab.predict(run.run, list(frame["text"])).rows
    )


def test_texts_need_no_file(tiny, tmp_path):
    (file := tmp_path / "texts.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    assert (
        clozelab.probe(tiny("gpt2"), TEXTS).bits_per_word == clozelab.probe(tiny("gpt2"), file).bits_per_word
    )
    assert clozelab.inspect_data(pd.Series(TEXTS), task="mlm").examples == len(TEXTS)
    cut = [text[:20] for text in TEXTS]
    (other := tmp_path / "cut.txt").write_text("\n".join(cut), encoding="utf-8")
    found = clozelab.score(outputs={"cut": cut, "texts": TEXTS}, references=TEXTS)
    assert found.rows == clozelab.score(outputs=[other, file], references=file).rows
    assert (
        clozelab.pretrain(objective="causal", corpus=SENTENCES, max_steps=1, width=16, vocabulary=500).steps
        == 1
    )


def test_only_a_run_keeps_a_copy_of_the_data(rows, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert clozelab.inspect_data(rows, task="classification").data.path.is_relative_to(scratch)
    with pytest.raises(clozelab.ClozelabError, match="no column “tone”"):
        clozelab.inspect_data(rows, task="classification", label_column="tone")
    assert not [*scratch.iterdir(), *data_folder().rglob("*.jsonl")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (["train.csv", "tset.csv"], "does not exist"),
        (["a fine film", {"text": "a"}], "Item 2 of file"),
        ([("a fine film", "good")], "only dictionaries"),
        ({"text": ["a", "b"], "label": ["c"]}, "lists of one length"),
        (pd.DataFrame({"text": []}), "is empty"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "cannot be read"),
        ([{"text": "\ud800", "label": "a"}], "cannot be read as text"),
    ],
)
def test_bad_data_names_its_cause(data, cause):
    with pytest.raises(clozelab.ClozelabError, match=cause):
        clozelab.inspect_data(data, task="classification")


def test_an_encoding_is_for_real_files_alone(tmp_path):
    (file := tmp_path / "old.txt").write_bytes("café au lait très bon".encode("cp1252"))
    found = clozelab.score(
        outputs={"beam, k=4 (x)": ["café au lait très bon"]}, references=file, encoding="cp1252"
    )
    assert (found.rows[0]["system"], found.metrics["chrf"]) == ("beam, k=4 (x)", pytest.approx(100))
    table = {"text": TEXTS, "label": ["é", "ü"] * 6}
    assert clozelab.inspect_data(table, task="classification", encoding="cp1252").labels == {"é": 6, "ü": 6}
    with pytest.raises(clozelab.ClozelabError, match="list of texts, not a file"):
        clozelab.score(outputs={"mine": file}, references=file)


def test_a_list_of_prompts_is_as_a_files_lines(tiny):
    options = {"values": [1], "max_new_tokens": 2, "perplexity_model": tiny("gpt2")}
    assert (
        clozelab.sweep(
            tiny("gpt2"), pa.array(["the", "a", "the"]), references=["a", "b", "c"], **options
        ).prompts
        == 3
    )


def test_corrections_may_be_a_column_with_the_examples_numbers(rows):
    other = next(row["label"] for row in rows if row["label"] != rows[2]["label"])
    (changed,) = clozelab.correct(rows, task="classification", labels=pd.Series({3: other})).rows
    assert (changed["example"], changed["corrected"]) == (3, other)
