"""From a person's own file to a model, with default settings, on public data."""

import csv
import json
import random
import subprocess
import sys
import time
import venv
from collections import defaultdict

import numpy as np
import pytest
import sacrebleu

import clozelab

pytestmark = [
    pytest.mark.acceptance,
    pytest.mark.real_models,
    pytest.mark.public_data,
    pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning"),
]
MINI = "all-MiniLM-L6-v2"


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def save(path, names, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([names, *rows])
    return path


@pytest.fixture
def banking(real, datasets, tmp_path):
    real(MINI)
    by_class, folder = defaultdict(list), datasets / "banking77"
    for row in rows_of(folder / "train.csv"):
        by_class[row[1]].append(row)
    ten = [row for rows in by_class.values() for row in random.Random(0).sample(rows, 10)]
    return {
        "ten": save(tmp_path / "ten.csv", ("text", "category"), ten),
        "all": folder / "train.csv",
        "test": folder / "test.csv",
    }


@pytest.mark.parametrize(("shots", "least"), [(10, 0.83), (None, 0.925)])
def test_banking77s_baselines(banking, shots, least, record_property):
    started = time.perf_counter()
    found = clozelab.baselines(
        task="classification", train=banking["all"], validation=banking["test"], shots=shots
    )
    scores = {each.name: each.score for each in found.baselines}
    record_property("scores, seconds", (scores, round(time.perf_counter() - started), found.curve))
    assert scores["zero-shot"] >= 0.6
    assert scores["frozen"] >= least


@pytest.mark.parametrize(
    ("model", "part", "least"), [(MINI, "ten", 0.8), (MINI, "all", 0.91), ("BERT-tiny", "all", 0.84)]
)
def test_banking77_with_default_settings(real, banking, model, part, least, record_property):
    real(model)
    run = clozelab.finetune(model, task="classification", train=banking[part])
    found = clozelab.evaluate(run.checkpoint, banking["test"])
    record_property(
        "accuracy, calibration error, steps, seconds, notices",
        (found.metrics["accuracy"], found.calibration_error, run.steps, run.seconds, run.notices),
    )
    assert found.metrics["accuracy"] >= least
    assert found.calibration_error < 0.05


def test_a_frozen_body_is_as_good_as_the_frozen_baseline(banking, record_property):
    given = {"task": "classification", "train": banking["ten"], "validation": banking["test"]}
    frozen = clozelab.baselines(**given).baselines[-1].score
    run = clozelab.finetune(MINI, freeze="body", **given).validation[0].metrics["accuracy"]
    record_property("baseline, run", (frozen, run))
    assert run >= frozen - 0.02


def test_planted_labels_are_among_the_first_suspects(banking, tmp_path, record_property):
    rows, generator = rows_of(banking["test"]), random.Random(0)
    labels, planted = (
        sorted({label for _, label in rows}),
        generator.sample(range(len(rows)), len(rows) // 20),
    )
    for at in planted:
        rows[at][1] = generator.choice([each for each in labels if each != rows[at][1]])
    found = clozelab.audit(save(tmp_path / "noisy.csv", ("text", "category"), rows), task="classification")
    share = len({each.example - 1 for each in found.suspects[: len(planted)]} & {*planted}) / len(planted)
    record_property("found", share)
    assert share >= 0.9


def test_nlupp_with_default_settings(real, datasets, tmp_path, record_property):
    real(MINI)
    for name, folds in (("train", range(2, 20)), ("test", (0, 1))):
        lists = (json.loads((datasets / f"nlupp_banking/fold{fold}.json").read_bytes()) for fold in folds)
        (tmp_path / f"{name}.json").write_text(json.dumps([each for own in lists for each in own]))
    run = clozelab.finetune(MINI, task="multilabel", train=tmp_path / "train.json")
    found = clozelab.evaluate(run.checkpoint, tmp_path / "test.json")
    record_property(
        "metrics, baselines, steps, seconds", (found.metrics, run.baselines, run.steps, run.seconds)
    )
    assert found.metrics["micro_f1"] >= 0.84


def test_distilgpt2_learns_e2e_and_stops_by_itself(real, datasets, tmp_path, record_property):
    real("distilgpt2")
    references = defaultdict(list)
    for source, reference in rows_of(datasets / "e2e_nlg/testset_w_refs.csv"):
        references[source].append(reference)
    references = dict(list(references.items())[::12])
    rows = [(source, each) for source, own in references.items() for each in own]
    train = datasets / "e2e_nlg/devset.csv"
    run = clozelab.finetune("distilgpt2", task="seq2seq", train=train, validation_share=0, max_steps=160)
    found = clozelab.evaluate(run.checkpoint, save(tmp_path / "test.csv", ("mr", "ref"), rows))
    record_property(
        "BLEU, seconds, an output", (found.metrics["bleu"], run.seconds, found.rows[0]["predicted"])
    )
    assert not [each for each in found.notices if "never came to an end" in each]
    streams = [
        [own[number] if number < len(own) else None for own in references.values()]
        for number in range(max(map(len, references.values())))
    ]
    expected = sacrebleu.corpus_bleu([row["predicted"] for row in found.rows], streams).score
    assert found.metrics["bleu"] == pytest.approx(expected, abs=1e-9)
    assert expected > 30


def test_exports_run_where_there_is_neither_torch_nor_clozelab(real, banking, tmp_path, record_property):
    venv.create(tmp_path / "bare", with_pip=True)
    python = tmp_path / "bare" / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    subprocess.run([python, "-m", "pip", "install", "-q", "onnxruntime", "tokenizers<1"], check=True)
    assert subprocess.run([python, "-I", "-c", "import torch"], capture_output=True, check=False).returncode

    def outputs(model, name):
        exported = clozelab.export(model, out=tmp_path / name)
        record_property(name, exported.largest_difference)
        script = exported.file.with_name("example.py")
        result = f"runpy.run_path({str(script)!r})[{name.split()[-1]!r}]"
        code = f"import runpy, numpy; numpy.save({name!r}, {result})"
        done = subprocess.run(
            [python, "-I", "-c", code], cwd=tmp_path, check=True, capture_output=True, text=True
        )
        return np.load(tmp_path / f"{name}.npy"), done.stdout

    texts = ["My card has not arrived.", "Ada moved to Lima in May."]
    found = clozelab.baselines(task="classification", train=banking["ten"]).baselines[-1].checkpoint
    expected = [row["confidence"] for row in clozelab.predict(found, texts).rows]
    assert outputs(found, "classifier probabilities")[0].max(1) == pytest.approx(expected, abs=1e-4)
    vectors = clozelab.sentence_vectors(MINI, texts).vectors
    np.testing.assert_allclose(outputs(MINI, "sentence embedding")[0], vectors, atol=1e-4)
    printed = outputs(real("dslim/bert-base-NER"), "tagger probabilities")[1]
    assert "('Ada', 'B-PER'), ('moved', 'O'), ('to', 'O'), ('Lima', 'B-LOC')" in printed
