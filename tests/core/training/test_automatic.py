"""Automatic, on a tiny stand-in for its sentence model."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

import clozelab
from core.baselines.comparing import Comparison, Scored
from core.baselines.problems import problem_of
from core.data.examples import Example, LabelledData
from core.data.forms.classes import CLASSES
from core.data.language import is_english
from core.data.options import ReadOptions
from core.data.splits import folds_of
from core.jobs.errors import ClozelabError
from core.jobs.events import Control
from core.storage.runs import Run
from core.tasks.evaluated import Evaluated
from core.tasks.requests import EvaluateRequest
from core.training.automatic import planning
from core.training.events import FoldScored, ModelKept, Outlook, Paused, RunStarted, StepDone, Trained
from core.training.finetuning.splits import Splits
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, OutlookRequest, ResumeRequest
from tests.support.jobs import last, notices, of_kind
from tests.support.task_files import task_file, word_order_file
from tests.support.tiny_models import SENTENCES

GERMAN = ["Der Zug nach München hat heute leider eine Stunde Verspätung.", "Wir kochen am Abend eine Suppe."]
QUICK = {"task": "classification", "epochs": 20, "learning_rate": 3e-3, "precision": "exact"}


@pytest.fixture
def request_(sentence_model, tmp_path):
    train = word_order_file(tmp_path / "order.tsv", slice(0, 40))
    return FinetuneRequest(
        "auto", train, recipe=Recipe(max_steps=4, learning_rate=3e-3), out=tmp_path / "run"
    )


def test_it_is_the_default_and_fine_tunes_where_that_wins(sentence_model, tmp_path, capsys):
    train, test = (
        word_order_file(tmp_path / "order.tsv"),
        word_order_file(tmp_path / "test.tsv", slice(200, 260)),
    )
    found = clozelab.finetune(train=train, test=test, **QUICK).to_dict()
    words, frozen, tuned = found["candidates"]
    assert [each["chosen"] for each in found["candidates"]] == [False, False, True]
    assert (words["name"], tuned["name"]) == ("Bag of words", "Fine-tuned all-MiniLM-L6-v2")
    assert tuned["value"] > 0.95 > frozen["value"]
    assert "It first downloads all-MiniLM-L6-v2" in capsys.readouterr().err
    assert found["steps"] == 20 * 8  # on all 240, in batches of 32

    rows = [line.split("\t") for line in test.read_text().splitlines()[1:]]
    reference = hf.pipeline("text-classification", found["checkpoint"])([text for text, _ in rows])
    ours = clozelab.predict(found["run"], [text for text, _ in rows]).rows
    assert [each["label"] for each in reference] == [each["prediction"] for each in ours]
    assert [each["score"] for each in reference] == pytest.approx(
        [each["confidence"] for each in ours], abs=1e-4
    )
    right = np.mean([each["label"] == label for each, (_, label) in zip(reference, rows, strict=True)])
    assert (found["estimate"]["method"], found["estimate"]["value"]) == (
        "test file",
        pytest.approx(right, abs=0.01),
    )
    assert not (Run.open(tmp_path / found["run"]).folder / "stages").exists()


def test_labels_that_mean_nothing_score_as_chance(sentence_model, tmp_path):
    labels = np.random.default_rng(0).choice(["a", "b"], 200)
    run = clozelab.finetune(
        train=[{"text": a, "label": b} for a, b in zip(SENTENCES, labels, strict=False)], **QUICK
    )
    assert (run.estimate.method, run.estimate.examples) == ("cross-validation", 200)
    assert run.estimate.interval[0] < 0.5 < run.estimate.interval[1]
    assert run.verdict.startswith("The data cannot tell")


@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_the_other_tasks_with_baselines(sentence_model, tmp_path, task):
    data = task_file(tmp_path, task)
    run = clozelab.finetune(task=task, train=data, max_steps=3)
    assert run.estimate.interval[0] <= run.estimate.value <= run.estimate.interval[1]
    assert next(iter(clozelab.evaluate(run.run, data).metrics.values())) >= run.estimate.value - 0.05 > 0.6


def test_another_task_gets_a_model_that_suits_it(hub, learner, tmp_path):
    hub.offer("distilbert/distilbert-base-uncased", learner)
    run = clozelab.finetune(task="tagging", train=task_file(tmp_path, "tagging"), max_steps=2)
    assert Run.open(run.run).record["model"]["base"] == "distilbert-base-uncased"


def test_a_validation_file_is_never_trained_on(request_, tmp_path):
    validation = word_order_file(tmp_path / "dev.tsv", slice(200, 215))
    events = list(replace(request_, validation=(validation,)).run())
    assert len(of_kind(events, RunStarted)) == 1
    assert (events[-1].estimate.method, events[-1].estimate.examples) == ("held-out examples", 30)
    assert (events[-1].run / "trained_on.bin").stat().st_size == 8 * 80


def test_mistakes_are_the_out_of_fold_ones(request_):
    run = last(request_.run(), Trained)
    found = last(EvaluateRequest(str(run.run), request_.train, unseen_only=True).run(), Evaluated)
    assert (found.examples, found.chose_model) == (80, True)
    assert found.metrics["accuracy"] == next(each.value for each in run.candidates if each.chosen)


def test_mistakes_follow_a_corrected_copy(request_, tmp_path):
    run = last(request_.run(), Trained)
    copy = clozelab.correct(
        request_.train, task="classification", labels={1: "train"}, out=tmp_path / "new.tsv"
    ).file
    before, after = (
        last(EvaluateRequest(str(run.run), each, unseen_only=True).run(), Evaluated)
        for each in (request_.train, copy)
    )
    assert [row["predicted"] for row in before.rows] == [row["predicted"] for row in after.rows]
    assert abs(before.metrics["accuracy"] - after.metrics["accuracy"]) == pytest.approx(1 / 80)


def test_validation_examples_that_also_train_give_no_score(request_, tmp_path):
    validation = word_order_file(tmp_path / "dev.tsv", slice(30, 45))
    assert last(replace(request_, validation=(validation,)).run(), Trained).estimate.examples == 10


def test_a_candidate_that_diverges_is_left_out(request_):
    events = list(replace(request_, recipe=Recipe(max_steps=4, learning_rate=1e30)).run())
    assert (events[-1].ending, events[-1].steps, len(events[-1].candidates)) == ("finished", 0, 2)
    assert "is left out. The loss stopped being a number" in notices(events)


def test_resuming_never_puts_the_frozen_model_back_and_needs_the_same_test(sentence_model, tmp_path):
    train, test = (
        word_order_file(tmp_path / "order.tsv"),
        word_order_file(tmp_path / "test.tsv", slice(200, 220)),
    )
    request, control = (
        FinetuneRequest("auto", train, test=(test,), recipe=Recipe(20, learning_rate=3e-3)),
        Control(),
    )
    for event in request.run(control):
        control.pause |= isinstance(event, RunStarted) and event.name.startswith("On all")
    with closing(ResumeRequest(event.run).run()) as job:
        next(each for each in job if isinstance(each, ModelKept))
    assert Run.open(event.run).record["steps"] == 20 * 6  # the first fold's
    word_order_file(test, slice(220, 240))
    with pytest.raises(ClozelabError, match=r"test\.tsv has changed"):
        clozelab.resume(event.run)


def test_a_score_that_the_commonest_label_would_get_is_called_so(sentence_model):
    rows = [{"text": text, "label": "spam" if at < 2 else "fine"} for at, text in enumerate(SENTENCES[:40])]
    assert clozelab.finetune(task="classification", train=rows).verdict.endswith(
        "always answering the commonest label."
    )


def ending_of(folder):
    run = Run.open(folder)
    values = [each["value"] for each in run.record["candidates"]]
    return (
        run.record["estimate"],
        values,
        run.metrics(),
        (run.checkpoint() / "model.safetensors").read_bytes(),
    )


@pytest.mark.parametrize(
    ("how", "steps"), [("stop", 2), ("stop", 21), ("stop", 103), ("pause", 30), ("close", 50)]
)
def test_a_break_keeps_a_model_and_resuming_ends_as_if_unbroken(request_, tmp_path, how, steps):
    request, control = replace(request_, recipe=Recipe(max_steps=20, learning_rate=3e-3)), Control()
    job, events = request.run(control), []
    for event in job:
        events.append(event)
        if len(of_kind(events, StepDone)) == steps:
            job.close() if how == "close" else setattr(control, how, True)
    run = Run.open(request.out)
    assert run.status == {"stop": "stopped", "pause": "paused", "close": "cancelled"}[how]
    assert isinstance(events[-1], {"stop": Trained, "pause": Paused, "close": StepDone}[how])
    assert {each.folder for each in of_kind(events, RunStarted)} == {run.folder}
    assert clozelab.predict(run.folder, ["the train"]).rows[0]["prediction"] in ("the", "train")
    if how == "stop":
        _, *models = events[-1].candidates
        is_highest = max(models, key=lambda each: each.value).chosen
        assert is_highest or events[-1].verdict.startswith("The data cannot tell")
    list(ResumeRequest(run.folder).run())
    assert ending_of(run.folder) == ending_of(
        last(replace(request, out=tmp_path / "whole").run(), Trained).run
    )


def test_curves_come_before_any_step_and_the_outlook_downloads_nothing(request_, hub):
    assert (
        "It first downloads all-MiniLM-L6-v2 (92 MB)."
        in last(OutlookRequest(request_).run(), Outlook).sentence
    )
    assert not hub.requests
    events = of_kind(request_.run(), FoldScored | StepDone)
    assert [each.examples for each in events[:5]] == [16, 32, 48, 64, 80]


def test_bad_input_is_named(request_, tmp_path):
    with pytest.raises(ClozelabError, match=r"order.tsv is also in the training or validation data"):
        list(replace(request_, test=(request_.train,)).run())
    with pytest.raises(ClozelabError, match="at least 5 different texts, and there are 4"):
        list(replace(request_, train=word_order_file(tmp_path / "few.tsv", slice(0, 2))).run())
    assert not request_.out.exists()


def choice_for(texts, labels, count, task="classification", pair=None):
    examples = tuple(Example(f"{texts[at % len(texts)]} {at}", str(at % labels), pair) for at in range(count))
    data = LabelledData(None, examples, ReadOptions(), "", dict.fromkeys(map(str, range(labels)), 1))
    return planning.choose(FinetuneRequest("auto", None, task=task), Splits([data], examples, []))


def test_the_choice_follows_the_language_the_size_and_the_device(monkeypatch):
    monkeypatch.setattr(planning, "choose_device", lambda _: torch.device("cpu"))
    assert choice_for(GERMAN, 7, 700).models == ("paraphrase-multilingual-MiniLM-L12-v2",)
    assert choice_for(GERMAN, 7, 700, "tagging").models == ("bert-base-multilingual-cased",)
    assert choice_for(SENTENCES, 2, 700, pair="It is so.").models == ("nli-MiniLM2-L6-H768",)
    assert not choice_for(SENTENCES, 77, 400).fine_tunes
    few, many, huge = (choice_for(SENTENCES, 77, count) for count in (1000, 10_000, 200_000))
    assert (few.scored_folds, few.folds, few.retrains, few.epochs) == (5, 5, True, 4)
    assert (many.scored_folds, many.folds, many.retrains) == (1, 10, True)
    assert (huge.fine_tunes, huge.retrains, huge.epochs < 1) == (True, False, True)
    monkeypatch.setattr(planning, "choose_device", lambda _: torch.device("cuda"))
    assert choice_for(SENTENCES, 2, 700).models == ("all-MiniLM-L6-v2", "roberta-base")


def test_a_file_that_mixes_languages_is_not_english():
    assert is_english(list(map(Example, SENTENCES)))
    assert not is_english(list(map(Example, SENTENCES[:70] + GERMAN * 15)))


def model(name, size, wrong, count=200):
    """Every example's class is 1. It errs on the rows `wrong`."""
    scores = np.tile([0.0, 1.0], (count, 1))
    scores[list(wrong)] *= -1
    return Scored(name, scores, 0, size)


def test_the_smaller_is_kept_only_if_the_data_cannot_tell():
    comparison = Comparison(
        problem_of("classification", [Example("", "0"), Example("", "1")]), [Example("", "1")] * 200
    )
    large = model("Large", 9, range(10))
    # By the sign test, 3 against 0 has p = 0.25, and 12 against 0 has p = 0.0005.
    assert comparison.choose([model("Small", 1, range(13)), large]).name == "Small"
    small = model("Small", 1, range(22))
    assert comparison.choose([small, large]).name == "Large"
    sure, unsure = model("Sure", 9, range(11)), model("Unsure", 9, range(10))
    unsure.scores[10:100] *= 0.01  # right, but only just
    assert comparison.choose([unsure, sure]).name == "Sure"
    verdict, _ = comparison.verdict(list(map(comparison.answered, (small, large))), "Large")
    assert verdict == "The large is best, 6.0 points above the small"


def test_choosing_among_many_does_not_flatter_the_estimate():
    examples, generator, chosen, nested = (
        [Example("", "0"), Example("", "1")] * 50,
        np.random.default_rng(1),
        [],
        [],
    )
    comparison = Comparison(problem_of("classification", examples), examples)
    for _ in range(100):
        guessers = [Scored(str(at), generator.normal(size=(100, 2)), 0, 1) for at in range(10)]
        chosen.append(comparison.judge(comparison.nested_answers(comparison.choose(guessers)))[0]["accuracy"])
        nested.append(comparison.judge(comparison.nested_answers(*guessers))[0]["accuracy"])
    assert np.mean(chosen) > 0.54
    assert np.mean(nested) == pytest.approx(0.5, abs=0.02)


@given(
    st.lists(st.tuples(st.sampled_from("abcdefghijklAB"), st.sampled_from("xyz")), min_size=1),
    st.integers(2, 6),
)
def test_folds_are_even_and_keep_equal_texts_together(rows, count):
    folds = folds_of([Example(*each) for each in rows], count, 0, CLASSES)
    placed = {(text.lower(), fold) for (text, _), fold in zip(rows, folds, strict=True)}
    assert len(placed) == len({text for text, _ in placed})
    assert np.ptp(np.bincount([fold for _, fold in placed], minlength=count)) <= 1
