"""What a GPU, or several, would need, checked without one."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from core.data.corpora.documents import Source
from core.jobs.events import Control
from core.storage.compute import Compute
from core.storage.runs import Run
from core.tasks.classification.task import Classification
from core.tasks.objectives.pretraining import PassageItems
from core.tasks.objectives.specs import OBJECTIVES
from core.tasks.registry import TASKS
from core.training import stepping
from core.training.events import RunStarted, StepDone, Trained
from core.training.finetuning import finetune
from core.training.pretraining import pretrain
from core.training.pretraining.requests import PretrainRequest
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest, ResumeRequest
from core.training.stepping import Epochs, Stepper
from tests.support.corpora import SMALL, write_corpus
from tests.support.jobs import last, notices, of_kind, value_of
from tests.support.task_files import task_file
from tests.support.tiny_models import edit_json, save_tiny
from tests.support.torchrun import under_torchrun

ROOT = Path(__file__).parents[3]
FAMILIES = {"seq2seq": "t5", "causal": "llama", "chat": "llama"}


class OneDevice(TorchDispatchMode):
    """On the meta device, which has no values, waiting for a result fails too."""

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        tensors = [
            each
            for each in tree_leaves((arguments, keywords))
            if isinstance(each, torch.Tensor) and each.ndim
        ]
        indexes = operator.overloadpacket in (
            torch.ops.aten.index,
            torch.ops.aten.index_put_,
            torch.ops.aten.copy_,
        )
        assert indexes or len({each.device for each in tensors}) < 2, operator
        return operator(*arguments, **(keywords or {}))


@pytest.fixture(params=[*TASKS, *(f"pre-training {name}" for name in OBJECTIVES)])
def prepared(request, tiny, tmp_path):
    """A task, its batches and its plan, on a given device."""

    def prepare(device):
        name = request.param.removeprefix("pre-training ")
        if name != request.param:
            corpus = Source((write_corpus(tmp_path / "corpus.txt"),))
            ready = value_of(
                pretrain._prepare(PretrainRequest(name, corpus, shape=SMALL, max_steps=3, batch_size=4))
            )
            items = PassageItems(ready.passages)
        else:
            recipe = Recipe(
                batch_size=4, accumulation=2, class_weights=TASKS[name].form in ("classes", "tags")
            )
            model = str(tiny(FAMILIES.get(name, "bert")))
            ready = value_of(
                finetune.prepare(
                    FinetuneRequest(
                        model, task_file(tmp_path, name), recipe=recipe, task=name, compute=Compute("cpu")
                    )
                )
            )
            items = ready.items
        ready.task.model.to(device)
        if getattr(ready.task, "class_weights", None) is not None:
            ready.task.balance(items)
        return ready.task, Epochs(items, ready.plan), ready.plan

    return prepare


def test_a_step_keeps_to_its_device_and_never_waits_for_it(prepared):
    task, batches, plan = prepared("meta")
    stepper = Stepper(task, batches, plan)
    with OneDevice():
        assert stepper.launch(1, 1e-3).values.device.type == "meta"


def test_the_check_of_devices_can_fail():
    with OneDevice(), pytest.raises(AssertionError):
        torch.nn.functional.embedding(torch.tensor([0]), torch.ones(2, 2, device="meta"))


def test_bfloat16_gives_nearly_the_same_loss(prepared):
    losses = []
    for bfloat16 in (False, True):
        task, batches, plan = prepared("cpu")
        losses.append(Stepper(task, batches, replace(plan, bfloat16=bfloat16)).take(1, 1e-3).loss)
    assert losses[1] != losses[0] == pytest.approx(losses[1], rel=0.15)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_a_step_on_a_gpu_does_not_synchronise(prepared):
    task, batches, plan = prepared("cuda")
    stepper = Stepper(task, batches, replace(plan, bfloat16=True))
    stepper.take(1, 1e-3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        launched = stepper.launch(2, 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert launched.read().loss > 0


@pytest.fixture
def steady(tmp_path):
    """A model without dropout."""
    folder = save_tiny("bert", tmp_path / "steady", scrambled=False)
    edit_json(folder / "config.json", hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    return folder


def test_working_a_step_ahead_changes_nothing_even_if_it_is_cut_off(learner, colours, monkeypatch):
    request = FinetuneRequest(str(learner), colours, recipe=Recipe(max_steps=14, validations=2, batch_size=4))
    expected = Run.open(last(request.run(), Trained).run).metrics()
    monkeypatch.setattr(stepping, "QUEUES_WORK", ("cpu",))
    launched, launch = [], Stepper.launch
    monkeypatch.setattr(
        Stepper, "launch", lambda self, step, rate: launched.append(step) or launch(self, step, rate)
    )
    job = request.run()
    folder = next(event.folder for event in job if isinstance(event, RunStarted))
    next(event for event in job if isinstance(event, StepDone) and event.step == 3)
    assert launched == [1, 2, 3, 4]
    job.close()
    control = Control()
    for event in ResumeRequest(folder).run(control):
        control.pause |= isinstance(event, StepDone) and event.step == 9
    list(ResumeRequest(folder).run())
    assert Run.open(folder).metrics() == expected


def test_out_of_memory_splits_the_batch_and_says_so(steady, colours, monkeypatch):
    request = FinetuneRequest(str(steady), colours, recipe=Recipe(max_steps=4, learning_rate=1e-3))
    expected, loss = [each.loss for each in of_kind(request.run(), StepDone)], Classification.loss

    def cramped(self, batch):
        if len(batch) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return loss(self, batch)

    monkeypatch.setattr(Classification, "loss", cramped)
    events = list(request.run())
    assert [each.loss for each in of_kind(events, StepDone)] == pytest.approx(expected, abs=1e-5)
    assert notices(events).count("in parts of 4") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="torchrun needs libuv, which torch for Windows lacks")
@pytest.mark.parametrize("command", ["finetune", "pretrain"])
def test_two_processes_give_the_losses_of_one(steady, colours, tmp_path, command, capsys, record_property):
    from app.launch import main

    # The last batch of an epoch has one example, so one process has none.
    words = {
        "finetune": [
            "--task",
            "classification",
            "--model",
            steady,
            "--train",
            colours,
            "--batch-size",
            7,
            "--validation-share",
            0.2,
        ],
        "pretrain": [
            "--objective",
            "bert",
            "--corpus",
            write_corpus(tmp_path / "corpus.txt"),
            "--batch-size",
            5,
            "--vocabulary",
            400,
        ],
    }[command]
    words = [
        command,
        *map(str, words),
        "--max-steps",
        "12",
        "--learning-rate",
        "1e-3",
        "--device",
        "cpu",
        "--json",
    ]
    assert main([*words, "--out", str(tmp_path / "one")]) == 0
    done = under_torchrun("main.py", *words, "--out", tmp_path / "two", cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["run"] == str(tmp_path / "two")
    one, two = ([row["loss"] for row in Run.open(tmp_path / name).metrics()] for name in ("one", "two"))
    record_property(
        "largest difference", max(abs(first - second) for first, second in zip(one, two, strict=True))
    )
    assert two == pytest.approx(one, abs=1e-4)
    assert Run.open(tmp_path / "two").record["processes"] == 2
