"""Distillation, the 8-bit export, and the table of sizes."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers as hf

import clozelab
from core.jobs.errors import ClozelabError
from core.jobs.events import Control
from core.storage.runs import Run
from core.training.distillation.loss import Distillation
from core.training.events import StepDone, Trained
from core.training.recipe import Recipe
from core.training.requests import DistillRequest, ResumeRequest
from tests.support.jobs import last
from tests.support.task_files import task_file, word_order_file
from tests.support.tiny_models import SENTENCES


@pytest.fixture
def files(tmp_path):
    parts = {"train": slice(0, 40), "texts": slice(40, 240), "test": slice(240, 300)}
    return {name: word_order_file(tmp_path / f"{name}.tsv", rows) for name, rows in parts.items()}


@pytest.fixture
def teacher(learner, files):
    given = {"train": files["train"], "test": files["test"], "epochs": 25, "learning_rate": 3e-3}
    run = clozelab.finetune(learner, task="classification", **given)
    assert run.estimate.value > 0.95
    return run.run


def test_a_student_learns_from_the_teacher_and_not_from_the_files_labels(teacher, learner, files, tmp_path):
    lies = (
        files["texts"]
        .read_text()
        .replace("\tthe", "\tT")
        .replace("\ttrain", "\tthe")
        .replace("\tT", "\ttrain")
    )
    files["texts"].write_text(lies)
    student = clozelab.distill(
        teacher, texts=files["texts"], student=learner, max_steps=60, learning_rate=3e-3
    )
    found = student.to_dict()
    assert min(found["agreement"], found["estimate"]["value"]) > 0.9
    assert [(each["name"], each["chosen"]) for each in found["candidates"]] == [
        ("Teacher", False),
        ("Student", True),
    ]
    assert hf.pipeline("text-classification", found["checkpoint"])("train a day the")[0]["label"] == "train"

    sizes = clozelab.sizes(teacher)
    assert [(each.model, each.precision) for each in sizes.sizes] == [
        (str(model), precision) for model in (teacher, student.run) for precision in ("exact", "compact")
    ]
    assert (sizes.sizes[0].agreement, sizes.sizes[2].score) == (1, student.estimate.value)


def test_a_stopped_distillation_resumes_as_if_unbroken(teacher, learner, files):
    request, control = (
        DistillRequest(str(teacher), (files["texts"],), str(learner), recipe=Recipe(max_steps=6)),
        Control(),
    )
    for event in request.run(control):
        control.stop |= isinstance(event, StepDone) and event.step == 3
    resumed, whole = last(ResumeRequest(event.run).run(), Trained), last(request.run(), Trained)
    assert (event.ending, resumed.history) == ("stopped", whole.history)
    assert len({(each.checkpoint / "model.safetensors").read_bytes() for each in (resumed, whole)}) == 1


@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_labels_and_numbers_are_distilled_too(learner, tmp_path, task):
    teacher = clozelab.finetune(
        learner, task=task, train=task_file(tmp_path, task), epochs=30, learning_rate=3e-3
    )
    ends = ("qqq qqq", "zzz zzz", "the the")
    texts = [f"{' '.join(each.split()[:3])} {end}" for each in SENTENCES[100:300] for end in ends]
    student = clozelab.distill(teacher.run, texts=texts, student=learner, max_steps=100, learning_rate=3e-3)
    assert student.agreement > 0.75
    assert Run.open(student.run).record["task"] == task


def test_the_soft_loss_by_hand():
    class Student:
        model = type("Model", (), {"config": type("Config", (), {"is_multi_label": False, "labels": "ab"})})

    # At T = 2 the teacher gives 3/4 and 1/4, and the student a half each.
    loss = Distillation(Student, None, 0, 2.0)._soft_loss(
        torch.zeros(1, 2), torch.tensor([[2 * np.log(3), 0.0]]).float()
    )
    assert float(loss) == pytest.approx(4 * (0.75 * np.log(1.5) + 0.25 * np.log(0.5)), rel=1e-5)


def test_refusals_name_their_cause(teacher, learner, tiny, files):
    given = {"student": learner, "max_steps": 1}
    with pytest.raises(ClozelabError, match=r"is for causal\. A teacher is for classification"):
        clozelab.distill(tiny("gpt2"), texts=files["texts"], **given)
    with pytest.raises(ClozelabError, match="has 0 texts that the teacher was not trained or tested on"):
        clozelab.distill(teacher, texts=files["test"], **given)
    with pytest.raises(ClozelabError, match="A student needs an encoder"):
        clozelab.distill(teacher, texts=files["texts"], student=tiny("gpt2"))
    with pytest.raises(ClozelabError, match="Only an ONNX export"):
        clozelab.export(teacher, out=teacher.parent / "no", format="transformers", precision="compact")


def test_the_8_bit_export_is_smaller_and_gives_the_same_classes(teacher, files, tmp_path):
    exact = clozelab.export(teacher, out=tmp_path / "exact")
    small = clozelab.export(teacher, out=tmp_path / "small", precision="compact", data=files["test"])
    assert (
        small.bytes == small.file.stat().st_size < 0.7 * exact.bytes
    )  # in a tiny model, the graph counts too
    assert (exact.agreement, small.agreement > 0.98, small.milliseconds > 0) == (None, True, True)
    assert {each.name for each in small.file.parent.iterdir()} == {
        each.name for each in exact.file.parent.iterdir()
    }
    printed = [
        subprocess.run(
            [sys.executable, each.file.with_name("example.py")], capture_output=True, check=True, text=True
        )
        for each in (exact, small)
    ]
    assert len({tuple(line.split()[-2] for line in each.stdout.splitlines()) for each in printed}) == 1


@pytest.mark.parametrize("task", ["tagging", "qa", None])
def test_other_encoders_export_in_8_bits(learner, tmp_path, task):
    given = task and {"task": task, "train": task_file(tmp_path, task), "epochs": 10, "learning_rate": 3e-3}
    model = clozelab.finetune(learner, **given).run if task else learner
    assert 0.85 < clozelab.export(model, out=tmp_path / "small", precision="compact").agreement <= 1


def test_no_score_comes_from_the_teachers_own_examples_even_once_their_file_has_moved(
    teacher, learner, files
):
    moved = files["train"].rename(files["train"].with_name("moved.tsv"))
    student = clozelab.distill(teacher, texts=files["texts"], student=learner, test=moved, max_steps=1)
    assert student.estimate.examples == 12  # which it had held out


def test_without_a_test_the_table_has_a_students_held_out_texts(learner, files):
    given = {"task": "classification", "train": files["train"], "max_steps": 2}
    teacher = clozelab.finetune(learner, validation_share=0, **given).run
    assert "80 training texts" in clozelab.sizes(teacher).about
    student = clozelab.distill(teacher, texts=files["texts"], student=learner, max_steps=2)
    found = clozelab.sizes(teacher)
    assert (found.examples, found.sizes[2].agreement) == (student.validation[0].examples, student.agreement)
    chosen = clozelab.finetune(learner, validation=files["test"], **given).run
    with pytest.raises(ClozelabError, match="trained or chose"):
        clozelab.sizes(chosen, test=files["test"])
