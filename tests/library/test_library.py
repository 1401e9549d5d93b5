import gc
import inspect
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import torch

import clozelab
from app.commands.parser import run_command
from core.tasks.classification.task import Classification
from core.training.recipe import Recipe
from tests.support.task_files import task_file
from tests.support.tiny_models import load_reference, save_tiny, tokenizer_for

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")


@pytest.fixture
def command(capsys):
    def run(*words):
        capsys.readouterr()
        assert run_command([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_importing_it_loads_neither_torch_nor_qt_and_changes_nothing():
    script = """
import csv, os, signal, sys
def state():
    return dict(os.environ), csv.field_size_limit(), signal.getsignal(signal.SIGINT), sys.getrecursionlimit()
before = state()
import clozelab
assert state() == before
assert not {"torch", "PySide6", "huggingface_hub", "app"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


@pytest.mark.real_models
def test_the_manuals_examples_run(real, tmp_path, monkeypatch):
    for name in ("bert-base-uncased", "gpt2", "BERT-tiny"):
        real(name)
    monkeypatch.chdir(tmp_path)
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert len(examples) == 4
    exec("\n".join(examples), {})


def test_the_manual_names_every_public_name():
    manual = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    assert {name for name in clozelab.__all__ if not re.search(rf"`(clozelab\.)?{name}\b", manual)} == {
        "__version__"
    }


def test_a_model_in_hand_gives_the_commands_json(tiny, command):
    filled = clozelab.fill_mask(
        clozelab.load(tiny("bert")), "The [MASK] was late.", top=3, candidates="train"
    )
    assert filled.to_dict() == command(
        "fill-mask", "--model", tiny("bert"), "--top", 3, "--candidate", "train", "The [MASK] was late."
    )
    written = clozelab.generate(clozelab.load(tiny("gpt2")), "The", max_new_tokens=5, seed=3).to_dict()
    assert (
        written["results"]
        == command("generate", "--model", tiny("gpt2"), "--max-new-tokens", 5, "--seed", 3, "The")["results"]
    )


def test_a_model_in_hand_stays_what_it_was_when_its_folder_is_gone(tiny, tmp_path):
    folder = Path(shutil.copytree(tiny("bert"), tmp_path / "copy"))
    model = clozelab.load(folder)
    shutil.rmtree(folder)
    assert clozelab.fill_mask(model, "A [MASK].").masks == clozelab.fill_mask(tiny("bert"), "A [MASK].").masks
    assert clozelab.tokenize(model, "the").tokens[0].token == "the"


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
@torch.no_grad()
def test_attention_and_hidden_states_are_those_of_transformers(tiny, family):
    model, text = clozelab.load(tiny(family)), "the train was late"
    ids = model._loaded.tokenizer.template.wrap([each.id for each in clozelab.tokenize(model, text).tokens])[
        0
    ]
    expected = load_reference(family, tiny(family))(
        torch.tensor([ids]), output_attentions=True, output_hidden_states=True
    )
    np.testing.assert_allclose(
        clozelab.attention(model, text).weights, torch.cat(expected.attentions), atol=1e-5
    )
    np.testing.assert_allclose(
        clozelab.hidden_states(model, text).states, torch.cat(expected.hidden_states), atol=1e-4
    )


@pytest.mark.parametrize(
    ("family", "site", "module", "reads_input"),
    [
        ("bert", "heads", "attention.output.dense", True),
        ("bert", "attention", "attention.output.dense", False),
        ("gpt2", "feed-forward", "mlp", False),
        ("gpt2", "residual", "", False),
        ("gpt2", "input", "", True),
    ],
)
def test_activations_at_a_site_are_those_of_hooks_on_transformers(tiny, family, site, module, reads_input):
    reference, seen = load_reference(family, tiny(family)), []
    blocks = reference.bert.encoder.layer if family == "bert" else reference.transformer.h
    for block in blocks[:1] if site == "input" else blocks:
        block.get_submodule(module).register_forward_hook(
            lambda _, given, output: seen.append(given[0] if reads_input else output)
        )
    reference(torch.tensor([tokenizer_for(family).encode("the train was late").ids]))
    found = clozelab.hidden_states(tiny(family), "the train was late", site=site)
    np.testing.assert_allclose(found.states, torch.cat(seen).detach(), atol=1e-4)
    assert list(found.rows[0])[1] == ("norm 0" if site == "input" else "norm 1")


def test_an_encoder_decoder_has_three_kinds_of_attention(tiny):
    found = clozelab.attention(tiny("t5"), "the train was late", output="the")
    sizes = len(found.output_tokens), len(found.tokens)
    assert (found.cross_weights.shape[2:], found.decoder_weights.shape[2:]) == (sizes, sizes[:1] * 2)


def test_a_trained_model_predicts_for_texts_and_its_results_are_tables(learner, colours):
    before = torch.get_rng_state(), signal.getsignal(signal.SIGINT)
    with torch.no_grad():  # as a notebook may have left it
        run = clozelab.finetune(
            clozelab.load(learner), task="classification", train=colours, max_steps=40, learning_rate=5e-3
        )
    assert torch.equal(torch.get_rng_state(), before[0])
    assert signal.getsignal(signal.SIGINT) is before[1]
    assert [row["step"] for row in run.rows] == list(range(1, 41))

    model = clozelab.load(run.checkpoint)
    found = clozelab.predict(model, ["the train zzz zzz", "the train the the"])
    assert [row["prediction"] for row in found.rows] == ["rare", "<b>common</b>"]
    assert "&lt;b&gt;common" in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    whole = clozelab.predict(model, colours)
    assert (len(whole.rows), repr(whole).splitlines()[-1]) == (80, "… and 50 more in .rows")
    scored = clozelab.evaluate(model, colours)
    assert scored.metrics["accuracy"] == np.mean([row["label"] == row["prediction"] for row in whole.rows])


@pytest.mark.parametrize(
    ("task", "family"), [("regression", "bert"), ("tagging", "bert"), ("qa", "bert"), ("seq2seq", "t5")]
)
def test_an_exported_model_knows_its_task(tiny, tmp_path, task, family):
    data = task_file(tmp_path, task)
    run = clozelab.finetune(tiny(family), task=task, train=data, max_steps=1, validation_share=0)
    alone = shutil.copytree(run.checkpoint, tmp_path / "alone")
    texts = [("who?", "the train was late")] if task == "qa" else ["the train was late"]
    assert clozelab.predict(alone, texts).rows == clozelab.predict(run.run, texts, task=task).rows


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_a_run_that_resumes_to_the_same_end(learner, colours, monkeypatch, number):
    def train():
        return clozelab.finetune(learner, task="classification", train=colours, max_steps=8)

    unbroken, loss, calls = train(), Classification.loss, []

    def interrupted(task, batch):
        calls.append(batch)
        if len(calls) == 3:
            signal.raise_signal(number)
        return loss(task, batch)

    monkeypatch.setattr(Classification, "loss", interrupted)
    with pytest.raises(clozelab.Interrupted, match=r"clozelab\.resume") as stopped:
        train()
    assert stopped.value.result.steps == 3
    assert clozelab.resume(stopped.value.result.run).rows == unbroken.rows


def test_runs_in_two_threads_give_their_seeds_losses_and_leave_the_generator_alone(learner, colours):
    def losses(seed):
        return clozelab.finetune(learner, task="classification", train=colours, max_steps=20, seed=seed).rows

    before = torch.get_rng_state()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(losses, (1, 2))) == [losses(1), losses(2)]
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")
def test_a_forked_worker_answers_as_its_parent_does(tmp_path):
    script = """
import gc, multiprocessing, sys, torch, clozelab

torch.set_num_threads(2)
gc.disable()  # so that the workers inherit garbage
models = {each: clozelab.load(sys.argv[1], precision=each) for each in ("exact", "fast", "compact")}
def ask(precision):
    model = models.get(precision, sys.argv[1])
    return clozelab.fill_mask(model, "the train " * 25 + "[MASK]").rows[0]["probability"]
asked = [*models, "by name"]
here = list(map(ask, asked))
with multiprocessing.get_context("fork").Pool(2, gc.collect) as pool:
    torch.testing.assert_close(pool.map_async(ask, asked).get(60), here, rtol=0.01, atol=0)
"""
    model = save_tiny("bert", tmp_path / "wide", scrambled=False, hidden_size=384, intermediate_size=1536)
    subprocess.run([sys.executable, "-c", script, model], cwd=ROOT, check=True)


def test_numpys_numbers_and_columns_are_taken_as_pythons(tiny, colours):
    def write(seed, tokens):
        return clozelab.generate(tiny("gpt2"), np.str_("The"), seed=seed, max_new_tokens=tokens).results

    assert write(np.int64(1), np.float64(4)) == write(1, 4)
    run = clozelab.finetune(
        tiny("bert"), task="classification", train=colours, seed=np.int64(1), max_steps=np.int32(1)
    )
    assert json.loads((run.run / "run.json").read_bytes())["settings"]["seed"] == 1
    found = clozelab.sentence_vectors(tiny("bert"), np.array(["a train", "the end"]))
    assert [row["text"] for row in found.rows] == ["a train", "the end"]


def test_none_is_the_default_and_a_generator_of_files_is_their_list(learner, colours):
    options = {"prefix": None, "lora_rank": None, "skip_labels": None, "text_column": 1, "max_steps": 1}
    run = clozelab.finetune(
        clozelab.load(clozelab.load(learner)), task="classification", train=colours, **options
    )
    assert clozelab.predict(run.run, map(str, [colours])).examples == 80


def test_an_experiment_replaces_only_an_experiment(colours, tmp_path):
    before = colours.read_bytes()
    with pytest.raises(clozelab.ClozelabError, match="is not an experiment"):
        clozelab.save_experiment("sequential", colours)
    assert colours.read_bytes() == before
    for seeds in (2, 3):
        saved = clozelab.save_experiment("sequential", tmp_path / "mine.json", seeds=seeds)
    assert json.loads(saved.file.read_bytes())["experiment"]["seeds"] == 3


def test_a_text_that_is_cut_is_a_warning_at_the_callers_line(tiny):
    with pytest.warns(clozelab.ClozelabWarning, match="Only the first") as caught:
        found = clozelab.hidden_states(tiny("bert"), "the " * 600)
    assert (caught[0].filename, [str(caught[0].message)]) == (__file__, found.notices)


def test_finetune_offers_the_whole_recipe():
    assert inspect.signature(clozelab.finetune).parameters.keys() >= {each.name for each in fields(Recipe)}


def test_bad_input_names_its_cause(tiny, colours):
    bert = clozelab.load(tiny("bert"))
    for call, cause in (
        (lambda: clozelab.load(tiny("bert"), precision="bf16"), "precision must be one of"),
        (lambda: clozelab.fill_mask(bert, "[MASK]", device="cpu"), "already loaded"),
        (lambda: clozelab.finetune(bert, task="classify", train=colours), "task must be one of"),
        (lambda: clozelab.finetune(bert, task="mlm", train="nowhere.csv"), "does not exist"),
        (lambda: clozelab.predict(bert, ["a", None]), "Item 2"),
        (lambda: clozelab.sentence_vectors(bert, [None, np.nan]), "Item 1 of texts is missing"),
        (
            lambda: clozelab.sentence_vectors(bert, np.array(["a", np.nan], object)),
            "Item 2 of texts is missing",
        ),
        (lambda: clozelab.sentence_vectors(bert, ["a", 3]), "Item 2 of texts must be a text"),
        (lambda: clozelab.sentence_vectors(bert, {"text": ["a"]}), "not the whole table"),
        (lambda: clozelab.sentence_vectors(bert, 5), "Item 1 of texts must be a text"),
        (lambda: clozelab.predict(bert, 5), "Item 1"),
        (lambda: clozelab.sweep(bert, colours, values=["0.5"]), "Item 1 of values must be a number"),
        (lambda: clozelab.pretrain(objective="bert", shares=0.5), "needs three numbers"),
        (lambda: clozelab.inspect_data(colours, task="mlm", header="false"), "must be True or False"),
        (lambda: clozelab.fill_mask(bert, None), "text must be a text, not None"),
        (lambda: clozelab.fill_mask(None, "[MASK]"), "model must be a name or a path"),
        (lambda: clozelab.fill_mask(bert, "[MASK]", top=2.5), "top must be a whole number"),
        (lambda: clozelab.fill_mask(bert, "[MASK]", candidates=["a", None]), "Item 2 of candidates"),
        (lambda: clozelab.finetune(bert, task="mlm", train=colours, epochs="3"), "epochs must be a number"),
        (lambda: clozelab.predict(bert, [("a", "b")]), "not pairs"),
        (lambda: clozelab.score(outputs=colours, metrics="blue"), "no metric “blue”"),
    ):
        with pytest.raises(clozelab.ClozelabError, match=cause):
            call()
    with pytest.raises(TypeError, match="no option “epoch”"):
        clozelab.finetune(bert, task="mlm", train=colours, epoch=1)


def test_a_call_leaves_the_garbage_collector_as_it_was(tiny):
    before = gc.get_threshold()
    clozelab.tokenize(tiny("bert"), "train")
    with pytest.raises(clozelab.ClozelabError):
        clozelab.fill_mask(tiny("bert"), "No mask.")
    assert gc.get_threshold() == before
