"""What pressing Start gives on public data, with default settings."""

import csv
import random
import time
from collections import defaultdict
from statistics import fmean

import pytest

import clozelab
from core.baselines.results import SENTENCE_MODELS

pytestmark = [pytest.mark.acceptance, pytest.mark.real_models, pytest.mark.public_data]


def rows_of(path, **dialect):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **dialect))


@pytest.fixture
def banking(datasets):
    rows = rows_of(datasets / "banking77/train.csv")
    return random.Random(31).sample(rows, len(rows))


def ten_a_class(rows):
    by_class = defaultdict(list)
    for row in rows:
        by_class[row["category"]].append(row)
    return [row for own in by_class.values() for row in own[:10]]


def case(name, datasets, banking):
    """The options of the run; and the test's file, with its split."""
    if name.startswith("banking"):
        train = {"banking-ten": ten_a_class(banking), "banking-1000": banking[:1000]}
        return (
            {"train": train.get(name, datasets / "banking77/train.csv")},
            datasets / "banking77/test.csv",
            None,
        )
    if name == "clinc":
        return {"train": (path := datasets / "clinc150/data_small.json"), "split": "train"}, path, "test"
    if name == "sst2":
        rows = rows_of(datasets / "sst2/train.tsv", delimiter="\t", quoting=csv.QUOTE_NONE)
        return {"train": random.Random(31).sample(rows, 2000)}, datasets / "sst2/dev.tsv", None
    if name == "nlupp":
        folds = [datasets / f"nlupp_banking/fold{fold}.json" for fold in range(20)]
        return {"task": "multilabel", "train": folds[2:]}, folds[:2], None
    folder, test = {"rte": ("rte", "dev.tsv"), "sib-german": ("sib200/deu_Latn", "test.tsv")}[name]
    return {"train": datasets / folder / "train.tsv"}, datasets / folder / test, None


@pytest.mark.parametrize(
    "name", ["banking-all", "banking-ten", "banking-1000", "clinc", "sst2", "rte", "sib-german", "nlupp"]
)
def test_the_kept_model_is_never_below_the_best_baseline(datasets, banking, name, record_property):
    given, test, split = case(name, datasets, banking)
    given, started = {"task": "classification"} | given, time.perf_counter()
    run = clozelab.finetune(**given)
    seconds, scored = time.perf_counter() - started, clozelab.evaluate(run.run, test, split=split)
    score = next(iter(scored.metrics.values()))
    if name == "nlupp":  # a baseline is scored on one file
        test = [
            {"text": row["text"], "intents": row["expected"].split("|") * bool(row["expected"])}
            for row in scored.rows
        ]
    model = SENTENCE_MODELS[name == "sib-german"]
    found = clozelab.baselines(model=model, validation=test, validation_split=split, **given).baselines
    baselines = {each.name: round(each.score, 4) for each in found}
    record_property("score, baselines, seconds", (score, baselines, round(seconds)))
    record_property("said", (str(run.estimate), run.verdict))
    assert score >= max(baselines.values()) + (0.03 if name == "sst2" else -0.01)
    assert name != "banking-all" or score >= 0.937


def test_the_estimate_holds_on_new_data(banking, record_property):
    gaps, held = [], 0
    for draw in range(20):
        rows, size = random.Random(draw).sample(banking, len(banking)), 300 + 700 * draw // 19
        run = clozelab.finetune(task="classification", train=rows[:size], seed=draw)
        score = clozelab.evaluate(run.run, rows[-3000:]).metrics["accuracy"]
        gaps.append(round(run.estimate.value - score, 4))
        held += run.estimate.interval[0] <= score <= run.estimate.interval[1]
    record_property("gaps, their mean, intervals that held", (gaps, fmean(gaps), held))
    assert -0.03 <= fmean(gaps) <= 0.01
    assert held >= 17


def test_a_model_shrinks(datasets, banking, record_property):
    teacher = clozelab.finetune(
        task="classification", train=banking[:1000], test=datasets / "banking77/test.csv"
    )
    student = clozelab.distill(teacher.run, texts=[row["text"] for row in banking[1000:]])
    exact, compact, small, _ = sizes = clozelab.sizes(teacher.run).sizes
    record_property(
        "sizes, seconds", ([(each.score, each.bytes, each.milliseconds) for each in sizes], student.seconds)
    )
    assert compact.bytes < exact.bytes / 3
    assert compact.score >= exact.score - 0.01
    assert sum(each.stat().st_size for each in student.checkpoint.iterdir()) < 20e6
    assert small.score >= exact.score - 0.02
