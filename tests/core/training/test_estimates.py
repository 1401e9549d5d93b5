"""A named model's score on new data, and the linear probe that it may start from."""

import json

import numpy as np
import pytest
from scipy import stats

import clozelab
from core.baselines import frozen
from core.storage.runs import Run
from core.tasks.estimating import _jackknife
from core.tasks.registry import TASKS
from core.training.finetuning.splits import data_of_run
from tests.support import task_files
from tests.support.jobs import value_of
from tests.support.task_files import task_file, word_order_file
from tests.support.tiny_models import SAMPLE, SENTENCES, as_sentence_encoder

FAMILIES = {"seq2seq": "t5", "causal": "gpt2", "chat": "llama"}
pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


def test_the_examples_that_choose_the_checkpoint_give_no_score(learner, tmp_path):
    run = clozelab.finetune(learner, task="classification", train=SAMPLE, max_steps=30, learning_rate=3e-3)
    training, validation, test = value_of(data_of_run(Run.open(run.run).record))
    assert (len(training), len(validation), len(test)) == (304, 28, 28)
    assert len({each.text for each in (*training, *validation, *test)}) == 360
    scored = [
        clozelab.evaluate(run.run, [{"text": each.text, "label": each.label} for each in own]).metrics[
            "accuracy"
        ]
        for own in (validation, test)
    ]
    assert [run.validation[0].metrics["accuracy"], run.estimate.value] == scored
    wilson = stats.binomtest(round(28 * scored[1]), 28).proportion_ci(method="wilson")
    assert run.estimate.interval == pytest.approx(list(wilson), abs=1e-6)
    assert [each.name for each in run.candidates if each.chosen] == ["Fine-tuned model"]
    clozelab.export(run.run, out=tmp_path / "shipped", format="transformers")
    assert f"## Score\n\n{run.estimate}.\n" in (tmp_path / "shipped/README.md").read_text(encoding="utf-8")


def test_a_validation_file_gives_none_but_a_second_one_does(learner, tmp_path):
    files = [word_order_file(tmp_path / f"{at}.tsv", slice(at, at + 20)) for at in (0, 100, 200)]
    given = {"task": "classification", "train": files[0], "max_steps": 2}
    run = clozelab.finetune(learner, validation=files[1], **given)
    assert (run.to_dict()["estimate"], run.verdict.endswith("give a test file.")) == (None, True)
    run = clozelab.finetune(learner, validation=files[1:], **given)
    assert run.estimate.value == run.validation[1].metrics["accuracy"]


def test_test_examples_that_were_trained_on_are_left_out(learner, tmp_path):
    splits = {"train": range(40), "test": range(30, 60)}
    path = tmp_path / "splits.json"
    path.write_text(
        json.dumps({name: [[SENTENCES[at], "ab"[at % 2]] for at in own] for name, own in splits.items()})
    )
    run = clozelab.finetune(
        learner, task="classification", train=path, split="train", test_split="test", max_steps=1
    )
    assert run.estimate.examples == 20
    assert any("shares 10 examples" in each for each in run.notices)


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_an_estimate_with_an_interval(tiny, tmp_path, task, monkeypatch):
    train = task_file(tmp_path, task)
    monkeypatch.setattr(task_files, "_OPENINGS", [f"{each} now" for each in task_files._OPENINGS])
    monkeypatch.setattr(task_files, "SENTENCES", SENTENCES[60:])
    (tmp_path / "test").mkdir()
    test = task_file(tmp_path / "test", task)
    run = clozelab.finetune(tiny(FAMILIES.get(task, "bert")), task=task, train=train, test=test, max_steps=2)
    expected = next(iter(clozelab.evaluate(run.run, test).metrics.items()))
    assert (run.estimate.metric, run.estimate.value) == pytest.approx(expected)
    assert run.estimate.interval[0] <= run.estimate.value <= run.estimate.interval[1]


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).uniform(size=10)
    others = [float(np.delete(values, at).mean()) for at in range(10)]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert _jackknife("f1", values.mean(), others) == pytest.approx(list(expected))


def test_a_sentence_encoder_begins_at_its_frozen_baseline_and_may_stay_there(tiny, colours, tmp_path):
    model = as_sentence_encoder(tiny("bert"), tmp_path / "model")
    given = {"task": "classification", "train": colours, "max_steps": 3, "learning_rate": 0.3}
    run = clozelab.finetune(model, **given)
    first = Run.open(run.run).metrics()[0]
    assert (first["step"], first["accuracy"]) == (0, run.baselines["accuracy"]["frozen vectors"])
    assert (run.best_step, first["accuracy"] > 0.7) == (0, True)  # that rate ruins it
    textbook = clozelab.finetune(model, random_head=True, **given)
    assert Run.open(textbook.run).metrics()[0]["accuracy"] <= 0.7
    blocks = [
        json.loads((each.checkpoint / "config.json").read_bytes())["num_hidden_layers"]
        for each in (run, textbook)
    ]
    assert blocks[0] == blocks[1] + 1


@pytest.mark.parametrize("freeze", ["none", "body"])
def test_a_released_run_of_a_sentence_encoder_keeps_its_head(tiny, colours, tmp_path, freeze):
    """The release fitted a head only on a frozen body, and held nothing out for a test."""
    model = as_sentence_encoder(tiny("bert"), tmp_path / "model")
    given = {
        "task": "classification",
        "train": colours,
        "max_steps": 3,
        "freeze": freeze,
        "validation_share": 0.4,
    }
    run = clozelab.finetune(model, random_head=freeze == "none", **given)
    record = json.loads((run.run / "run.json").read_bytes())
    request = record["request"]
    for key in (
        "fits_recipe",
        "calibrates",
        "compares",
        "estimates",
        "always_probes",
        "fold",
        "test",
        "test_split",
    ):
        del request[key]
    del request["recipe"]["random_head"]
    request["defaults"] = 2
    record |= {"status": "cancelled", "best": None, "checkpoints": {}}
    (run.run / "run.json").write_text(json.dumps(record))
    again = clozelab.resume(run.run)
    assert again.history == run.history
    assert (again.estimate, again.validation[0].examples) == (None, 2 * run.validation[0].examples)


def test_a_test_file_with_other_labels_is_refused_before_training(learner, colours, tmp_path):
    test = [{"text": text, "label": ("x", "y", "z")[at % 3]} for at, text in enumerate(SENTENCES[:9])]
    with pytest.raises(clozelab.ClozelabError, match="do not match"):
        clozelab.finetune(learner, task="classification", train=colours, test=test, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_frozen_baseline_is_encoded_once_for_each_model(learner, tiny, tmp_path, monkeypatch):
    first, second = (as_sentence_encoder(each, tmp_path / each.name) for each in (learner, tiny("bert")))
    encoded, plain = [], frozen.vectors_of
    monkeypatch.setattr(frozen, "vectors_of", lambda *given: encoded.append(len(given[1])) or plain(*given))
    runs = [
        clozelab.finetune(model, task="classification", train=SAMPLE, max_steps=1)
        for model in (first, first, second)
    ]
    assert encoded == [360, 360]
    assert runs[0].candidates[1].value == runs[1].candidates[1].value
