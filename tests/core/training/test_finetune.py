import math
import shutil
from dataclasses import replace

import pytest
import torch
import transformers as hf

from core.data.examples import Example
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.jobs.errors import ClozelabError
from core.jobs.events import Control
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.storage.compute import Compute
from core.storage.runs import Run, stored_runs
from core.tasks.classification.task import Classification
from core.tasks.evaluated import Evaluated
from core.tasks.requests import EvaluateRequest, TryRequest
from core.tasks.results import Tried
from core.tasks.shared.encoding import encode_examples
from core.text.backend.loading import load_tokenizer
from core.training.events import StepDone, Trained, Validated
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support.jobs import finish, last, notices, of_kind, value_of
from tests.support.tiny_models import ENCODERS, edit_json, save_tiny

QUICK = Recipe(max_steps=40, learning_rate=5e-3)


@pytest.fixture
def quick(learner, colours):
    return FinetuneRequest(str(learner), colours, recipe=QUICK, compute=Compute("cpu"))


def losses(events):
    return [event.loss for event in of_kind(events, StepDone)]


def test_it_learns_and_the_run_records_it(quick):
    events = list(quick.run())
    trained, run = last(events, Trained), stored_runs()[0]

    assert (trained.ending, trained.steps, trained.final_loss) == ("finished", 40, losses(events)[-1])
    assert trained.validation[0].metrics == {"accuracy": 1, "f1": 1}
    assert "12 of 80 examples are held out" in notices(events)
    assert (run.record["status"], run.checkpoint()) == ("finished", trained.checkpoint)
    assert list((run.folder / "checkpoints").iterdir()) == [trained.checkpoint]
    assert [row["loss"] for row in run.metrics() if "validation" not in row] == losses(events)
    probabilities = dict(last(TryRequest(str(run.folder), "a big dog zzz zzz").run(), Tried).outcome.bars)
    assert probabilities["rare"] > 0.5 > probabilities["<b>common</b>"]


@pytest.mark.parametrize("family", ENCODERS)
def test_transformers_agrees_with_the_saved_checkpoint(tiny, quick, family):
    trained = last(replace(quick, model=str(tiny(family)), recipe=Recipe(max_steps=2)).run(), Trained)
    reference, report = hf.AutoModelForSequenceClassification.from_pretrained(
        trained.checkpoint, output_loading_info=True
    )
    tokenizer = load_tokenizer(trained.checkpoint)
    ids = torch.tensor([tokenizer.template.wrap(tokenizer.ids("the late train"))[0]])
    expected = dict(
        zip(reference.config.id2label.values(), reference(ids).logits[0].softmax(0).tolist(), strict=True)
    )

    assert not any(report.values())
    ours = last(TryRequest(str(trained.run), "the late train").run(), Tried).outcome.bars
    assert dict(ours) == pytest.approx(expected, abs=1e-5)


def test_losses_match_the_same_recipe_in_transformers(tmp_path, quick, colours):
    labels = {"id2label": {0: "<b>common</b>", 1: "rare"}}
    folder = save_tiny("bert", tmp_path / "start", hf.AutoModelForSequenceClassification, **labels)
    edit_json(folder / "config.json", hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    recipe = Recipe(max_steps=9, batch_size=80, learning_rate=1e-3)  # one batch, so its order is irrelevant
    ours = losses(replace(quick, model=str(folder), recipe=recipe, validation_share=0).run())

    model, examples = (
        hf.BertForSequenceClassification.from_pretrained(folder),
        value_of(read_examples(colours, ReadOptions())).examples,
    )
    batch = hf.AutoTokenizer.from_pretrained(folder)(
        [each.text for each in examples], padding=True, return_tensors="pt"
    )
    groups = [
        {
            "params": [each for each in model.parameters() if (each.ndim > 1) == decayed],
            "weight_decay": 0.01 * decayed,
        }
        for decayed in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, lr=1e-3)
    schedule, expected = hf.get_linear_schedule_with_warmup(optimiser, 0, 9), []
    for _ in range(9):
        loss = model(**batch, labels=torch.tensor([int(each.label == "rare") for each in examples])).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        expected.append(loss.item())
    assert ours == pytest.approx(expected, abs=1e-4)


def test_the_seed_fixes_a_run_even_while_other_work_goes_on(quick, tiny):
    quick = replace(quick, recipe=replace(QUICK, max_steps=8))
    disturbed = []
    for event in quick.run():
        disturbed.append(event)
        torch.rand(3)
        list(FillMaskRequest(str(tiny("bert")), Passage("a [MASK]")).run())
    assert losses(disturbed) == losses(quick.run())
    assert losses(disturbed) != losses(replace(quick, recipe=replace(quick.recipe, seed=1)).run())


def test_the_first_validation_file_picks_the_checkpoint(quick, colours, tmp_path):
    flipped = tmp_path / "flipped.tsv"
    flipped.write_text(
        colours.read_text().replace("the the", "@").replace("zzz zzz", "the the").replace("@", "zzz zzz")
    )
    events = list(replace(quick, validation=(flipped, colours), recipe=replace(QUICK, save_every=20)).run())
    trained = last(events, Trained)

    seen = [event.results[0].metrics["accuracy"] for event in of_kind(events, Validated) if event.step]
    assert trained.validation[0].metrics["accuracy"] == max(seen)
    assert trained.best_step < 40
    evaluated = last(EvaluateRequest(str(trained.run), flipped).run(), Evaluated)
    assert evaluated.loss == pytest.approx(trained.validation[0].loss, abs=1e-5)
    assert Run.open(trained.run).checkpoint("latest").name == "step-000040"
    assert "colours.tsv shares 80 examples" in notices(events)


def test_a_label_only_in_validation_counts_as_an_error(quick, tmp_path):
    other = tmp_path / "other.tsv"
    other.write_text("text\tlabel\nmy zzz zzz\tRARE\nour zzz zzz\tnew\n")
    events = list(replace(quick, validation=(other,)).run())
    assert last(events, Trained).validation[0].metrics["accuracy"] == 0.5
    assert "no class for new" in notices(events)


def test_stop_keeps_a_model(quick):
    stop, events = Control(), []
    for event in quick.run(stop):
        events.append(event)
        if isinstance(event, StepDone) and event.step == 3:
            stop.stop = True
    trained = last(events, Trained)
    assert (trained.ending, trained.steps) == ("stopped", 3)
    assert (trained.checkpoint / "model.safetensors").is_file()


def test_cancelling_is_recorded_and_keeps_the_best_so_far(quick):
    job = quick.run()
    next(event for event in job if isinstance(event, StepDone) and event.step == 9)
    job.close()
    (run,) = stored_runs()
    assert run.record["status"] == "cancelled"
    assert last(EvaluateRequest(str(run.folder), quick.train).run(), Evaluated).examples == 80


@pytest.mark.parametrize("good_steps", [0, 10])
def test_a_loss_that_turns_nan(quick, monkeypatch, good_steps):
    honest, factors = Classification.loss, iter([1.0] * good_steps + [math.nan])
    monkeypatch.setattr(Classification, "loss", lambda *arguments: honest(*arguments) * next(factors))
    if good_steps:
        events = list(quick.run())
        assert "stopped being a number at step 11" in notices(events)
        assert math.isfinite(
            last(EvaluateRequest(str(last(events, Trained).run), quick.train).run(), Evaluated).loss
        )
    else:
        with pytest.raises(ClozelabError, match="at step 1,"):
            list(quick.run())
    assert stored_runs()[0].metrics()[-1]["loss"] is None
    assert stored_runs()[0].record["status"] == ("diverged" if good_steps else "failed")


def test_an_occupied_folder_is_left_alone(quick, tmp_path):
    with pytest.raises(ClozelabError, match="not an empty folder"):
        list(replace(quick, out=tmp_path).run())


def test_long_pairs_are_cut_as_the_reference_cuts_them(tiny):
    examples = [Example("the " * first, "", "a " * second) for first in (2, 9, 30) for second in (2, 9, 31)]
    events, encoded = finish(encode_examples(load_tokenizer(tiny("bert")), examples, 20, "pairs"))
    reference = hf.AutoTokenizer.from_pretrained(tiny("bert"))
    for example, (ids, segments) in zip(examples, encoded, strict=True):
        expected = reference(example.text, example.pair, truncation=True, max_length=20)
        assert (ids, segments) == (expected.input_ids, expected.token_type_ids)
    assert "6 of 9 examples had more than 20 tokens" in notices(events)


def test_a_run_can_be_moved(quick, tmp_path):
    trained = last(replace(quick, recipe=Recipe(max_steps=1)).run(), Trained)
    moved = shutil.move(trained.run, tmp_path / "elsewhere")
    assert last(EvaluateRequest(str(moved), quick.train).run(), Evaluated).examples == 80


@pytest.mark.real_models
@pytest.mark.public_data
def test_the_published_sst2_score(real, datasets):
    folder = real("distilbert-base-uncased-finetuned-sst-2-english")
    result = last(
        EvaluateRequest(str(folder), datasets / "sst2/dev.tsv", compute=Compute("cpu")).run(), Evaluated
    )
    assert (result.examples, round(result.metrics["accuracy"] * 872)) == (872, 794)


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.public_data
def test_bert_tiny_learns_sst2_in_one_epoch(real, datasets, record_property):
    real("BERT-tiny")
    dev, recipe = datasets / "sst2/dev.tsv", Recipe(epochs=1, batch_size=32, learning_rate=3e-4)
    events = list(FinetuneRequest("BERT-tiny", datasets / "sst2/train.tsv", (dev,), recipe=recipe).run())
    trained, at_the_end = last(events, Trained), last(events, Validated).results[0].metrics["accuracy"]
    record_property("accuracy at the end", at_the_end)
    record_property("accuracy of the best checkpoint", trained.validation[0].metrics["accuracy"])
    record_property("seconds", trained.seconds)
    assert at_the_end >= 0.795

    examples = value_of(read_examples(dev, ReadOptions())).examples
    answers = hf.pipeline("text-classification", str(trained.checkpoint))([each.text for each in examples])
    right = sum(answer["label"] == each.label for answer, each in zip(answers, examples, strict=True))
    assert right / 872 == trained.validation[0].metrics["accuracy"]
    for answer, each in zip(answers[:50], examples, strict=False):
        ours = dict(last(TryRequest(str(trained.run), each.text).run(), Tried).outcome.bars)
        assert ours[answer["label"]] == pytest.approx(answer["score"], abs=1e-4)


def test_a_validation_file_may_have_other_columns_and_a_pair_is_noticed(learner, colours, tmp_path):
    other = tmp_path / "other.tsv"
    other.write_text(
        colours.read_text(encoding="utf-8").replace("text\tlabel", "review\tsentiment"), encoding="utf-8"
    )
    request = FinetuneRequest(
        str(learner), colours, (other,), reading=ReadOptions("text", "", "label"), recipe=Recipe(max_steps=1)
    )
    events = list(request.run())
    assert "taken from “review”" in notices(events)
    run = str(last(events, Trained).run)
    assert "trained on single texts" in notices(TryRequest(run, "a", "b").run())
    assert not notices(TryRequest(run, "a").run())


def test_a_run_that_failed_with_nothing_saved_does_not_block_its_folder(learner, colours, tmp_path):
    def train(rate, seed=0, out=tmp_path / "out"):
        recipe = Recipe(max_steps=3, learning_rate=rate, seed=seed)
        return list(FinetuneRequest(str(learner), colours, recipe=recipe, out=out).run())

    with pytest.raises(ClozelabError, match="lower learning rate"):
        train(1e30, seed=1)  # another split, of which the next run must keep nothing
    assert last(train(1e-3), Trained).steps == 3
    train(1e-3, out=tmp_path / "clean")
    assert (tmp_path / "out/trained_on.bin").read_bytes() == (tmp_path / "clean/trained_on.bin").read_bytes()
    with pytest.raises(ClozelabError, match="already exists"):
        train(1e-3)
