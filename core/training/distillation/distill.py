"""The jobs that begin a distillation, and that take one up again."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from core.baselines import frozen
from core.baselines.comparing import Answered, Comparison
from core.baselines.problems import Array, LinearModel, problem_of
from core.baselines.results import TASKS_WITH_BASELINES
from core.data.files.sources import source_name
from core.data.language import is_english
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Job, ModelNeeded, Notice, Progress, Steps, quietly
from core.jobs.mentions import hint
from core.jobs.wording import file_size
from core.models.checkpoints import Checkpoint
from core.models.config import PAIRS_KEY, THRESHOLD_KEY, Kind
from core.models.model import Model
from core.models.shared import shared_model
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate, record_of_run, run_of, weight_paths
from core.nn.devices import choose_device, trains_in_bfloat16
from core.storage.compute import Compute
from core.storage.files import checksum
from core.storage.runs import Run, check_run_target
from core.tasks.estimating import estimate_on
from core.tasks.registry import task_of
from core.tasks.seen import note_training
from core.tasks.shared.whole_text import WholeText
from core.tasks.spec import TaskSpec, agreement_figure
from core.tasks.task import Item, Options, trained_task
from core.training.distillation.data import Material, read_material
from core.training.distillation.loss import Distillation
from core.training.distillation.settings import STUDENT, Distilling
from core.training.loop import Training, ValidationSet, best_of
from core.training.recipe import Plan, make_plan, max_length
from core.training.records import describe_data, versions
from core.training.stepping import Epochs

_BATCH_SIZE, _STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 64, 1500, 2, 40
_RATE_FACTOR, _HEAD_FACTOR = 3, 3  # soft labels bear larger steps than hard ones


@dataclass(frozen=True)
class _Prepared:
    request: Distilling
    spec: TaskSpec
    teacher: Model
    material: Material
    task: Distillation
    items: list[Item]
    validation: ValidationSet
    plan: Plan

    def description(self) -> dict[str, Any]:
        request, model = self.request, self.task.model
        counts = {"labelled": len(self.material.labelled), "unlabelled": len(self.material.unlabelled)}
        stored = request.stored()
        return {
            "task": self.spec.name,
            "model": {"base": stored["student"], "kind": model.config.kind, "heads": list(model.heads)},
            "labels": model.config.labels,
            "teacher": {"model": stored["teacher"], "sha256": _teacher_checksum(request), **counts},
            "request": stored,
            "settings": self.plan.settings() | {"temperature": request.temperature, "validation_share": 0},
            "data": describe_data([self.material.file]),
            "versions": versions(),
        }

    def train(self, run: Run, control: Control) -> Job:
        note_training(run, [*self.material.labelled, *self.material.unlabelled])
        training = Training(self.task, Epochs(self.items, self.plan), [self.validation], self.plan, run)
        return training.job(control, lambda seconds: self._assess(run, seconds))

    def _assess(self, run: Run, seconds: float) -> Steps[dict[str, object]]:
        best, test = best_of(run), self.material.test
        assert best
        agreement, student = (
            best.results[0].metrics["agreement"],
            (yield from shared_model(str(run.checkpoint()), self.request.compute)),
        )
        sizes = [frozen.weight_bytes(each) for each in (self.teacher, student)]
        small = f"the student takes {file_size(sizes[1])} and the teacher {file_size(sizes[0])}"
        if not test:
            figure = agreement_figure(agreement, is_number=self.spec.name == "regression")
            said = f"On held-out texts its agreement is {figure}; {small}. For a score, give a test file."
            return {"agreement": agreement, "verdict": said}
        problem = problem_of(self.spec.name, test)
        yield from quietly(problem.learn_classes(student.config.labels))
        models, times = [], (record_of_run(self.teacher.folder).get("seconds", 0.0), seconds)
        for name, model, time, size in zip(
            ("Teacher", "Student"), (self.teacher, student), times, sizes, strict=True
        ):
            estimate, scores = yield from estimate_on(model, self.spec, test, self.material.method)
            models.append(Answered(name, list(map(problem.answer_in, scores.outcomes)), time, size))
        comparison = Comparison(problem, test)
        teacher, own = comparison.candidates(models, "Student")
        return {
            "agreement": agreement,
            "estimate": asdict(estimate),
            "candidates": [asdict(teacher), asdict(replace(own, interval=estimate.interval))],
            "verdict": f"{comparison.verdict(models, 'Student')[0]}; {small}.",
        }


def _teacher_checksum(request: Distilling) -> str:
    return checksum(*weight_paths(locate(request.teacher)))


def _prepare(request: Distilling) -> Steps[_Prepared]:
    yield from map(ModelNeeded, (request.teacher, request.student))
    teacher = yield from shared_model(request.teacher, request.compute)
    if (spec := task_of(teacher)).name not in TASKS_WITH_BASELINES:
        raise ClozelabError(
            f"{teacher.name} is for {spec.name}. A teacher is for {', '.join(TASKS_WITH_BASELINES)}."
        )
    material = yield from read_material(request, spec, run_of(teacher.folder))
    texts, name = [*material.labelled, *material.unlabelled, *material.held], source_name(request.texts)
    takes_pairs = bool(teacher.config.stored.get(PAIRS_KEY, texts[0].pair is not None))
    if any((each.pair is not None) != takes_pairs for each in texts):
        raise ClozelabError(f"One of {teacher.name} and {name} has pairs of texts, and the other does not.")
    if request.student == STUDENT and not is_english(texts):
        yield Notice(
            f"{STUDENT} was pre-trained on English, and {name} is not all English. A student that knows the "
            f"language would need fewer texts{hint('student')}."
        )
    teaching, options = trained_task(teacher, spec)
    assert isinstance(teaching, WholeText)
    logits = yield from teaching.logits_of(texts, options, "Asking the teacher")
    student = yield from _student(request, spec, teacher, material)
    length = max_length(request.recipe, spec, student.model.config)
    items = yield from student.encode(texts, Options(length, training=True), name)
    count, task = (
        len(items) - len(material.held),
        Distillation(student, logits, len(material.labelled), request.temperature),
    )
    yield from _fit_head(student, items[:count], logits[:count])
    validation = ValidationSet(str(request.texts[0]), material.held, items[count:], held_out=True)
    plan = _plan(request, spec, student.model, count, len(material.held))
    yield Notice(
        f"The student learns from {len(material.unlabelled):,} unlabelled and "
        f"{len(material.labelled):,} labelled texts.",
        False,
    )
    return _Prepared(request, spec, teacher, material, task, items[:count], validation, plan)


def _student(
    request: Distilling, spec: TaskSpec, teacher: Model, material: Material
) -> Steps[WholeText[Any]]:
    """It reads the mean of its tokens' vectors, which a small encoder learns from sooner than `[CLS]`."""
    name = model_title(request.student)
    yield Progress(f"Loading {name}")
    checkpoint = Checkpoint(locate(request.student), name)
    checkpoint.config.require("A student", name, Kind.ENCODER)
    device = choose_device(request.compute)
    student = frozen.frozen_task(spec, checkpoint, teacher.config.labels, material.unlabelled, device)
    frozen.unfreeze(student.model)
    if THRESHOLD_KEY in teacher.config.stored:
        student.remember(THRESHOLD_KEY, teacher.config.stored[THRESHOLD_KEY])
    return student


def _fit_head(student: WholeText[Any], items: Sequence[Item], logits: Array) -> Steps[None]:
    """Ridge regression on the teacher's logits. A random head would spend most of the run growing to them."""
    vectors = yield from frozen.head_inputs(student, items)
    ridge = import_module("sklearn.linear_model").Ridge().fit(vectors, logits)
    frozen.set_head(student.model, LinearModel(np.atleast_2d(ridge.coef_), np.atleast_1d(ridge.intercept_)))


def _plan(request: Distilling, spec: TaskSpec, student: Model, items: int, held: int) -> Plan:
    recipe = replace(request.recipe, batch_size=_BATCH_SIZE)
    if not (recipe.epochs or recipe.max_steps):
        epochs = math.ceil(_STEPS * _BATCH_SIZE / items)
        recipe = replace(recipe, epochs=min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, epochs)))
    plan = make_plan(recipe, spec, student.config, items, held)
    rate = recipe.learning_rate or float(f"{_RATE_FACTOR * plan.learning_rate:.2g}")
    bfloat16 = trains_in_bfloat16(request.compute)
    return replace(plan, learning_rate=rate, head_factor=_HEAD_FACTOR, bfloat16=bfloat16, keeps_last=True)


def distill(request: Distilling, control: Control) -> Job:
    if request.out:
        check_run_target(request.out)
    ready = yield from _prepare(request)
    with Run.create(request.title, ready.description(), request.out) as run:
        yield from ready.train(run, control)


def resume_distilling(run: Run, compute: Compute, control: Control) -> Job:
    request, record = replace(Distilling.of_run(run.record), compute=compute), run.record
    ready = yield from _prepare(request)
    now = ready.description()
    if now["teacher"] != record["teacher"] or now["data"][0]["sha256"] != record["data"][0]["sha256"]:
        raise ClozelabError("The teacher or the texts have changed since the run began. Distil again.")
    yield from ready.train(run, control)
