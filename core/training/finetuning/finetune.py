"""The jobs that begin a fine-tuning run, and that take one up again."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from core.baselines.frozen import fit_head, head_inputs
from core.baselines.problems import problem_of
from core.data.files.sources import check_source, files_of, parts_of, source_checksum, source_name
from core.data.splits import check_leakage
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Job, ModelNeeded, Notice, Steps
from core.jobs.mentions import flag
from core.jobs.wording import listed
from core.models.sources.locating import locate, weight_paths
from core.nn.devices import trains_in_bfloat16
from core.storage.compute import Compute
from core.storage.files import checksum
from core.storage.runs import Run, check_run_target
from core.tasks.registry import TASKS
from core.tasks.seen import note_training
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import AnyTask, Item, Options, scoring_options
from core.training.events import Trained
from core.training.finetuning.advice import advise
from core.training.finetuning.baselines import cheap_baselines
from core.training.finetuning.forecast import sampled_lengths
from core.training.finetuning.preparation import Splits, prepare_task, read_splits
from core.training.finetuning.settings import Finetuning
from core.training.loop import Training, ValidationSet
from core.training.recipe import Plan, max_length
from core.training.records import data_name, describe_data, versions
from core.training.stepping import Epochs


@dataclass(frozen=True)
class Prepared:
    splits: Splits
    task: AnyTask
    items: list[Item]
    validation: list[ValidationSet]
    plan: Plan
    max_length: int

    def train(self, run: Run, control: Control, *, advises: bool = False) -> Job:
        note_training(run, self.splits.training)
        training = Training(self.task, Epochs(self.items, self.plan), self.validation, self.plan, run)
        with closing(training.job(control)) as events:
            for event in events:
                if advises and isinstance(event, Trained):
                    yield from advise(event)
                yield event


def finetune(request: Finetuning, control: Control) -> Job:
    if request.out:
        check_run_target(request.out)
    yield ModelNeeded(request.model)
    ready = yield from prepare(request)
    name = f"{ready.task.model.name} on {data_name(files_of(request.train)[0])}"
    baselines = (yield from cheap_baselines(request, ready.splits)) if request.compares else {}
    description = describe_run(request, ready) | ({"baselines": baselines} if baselines else {})
    with Run.create(name, description, request.out) as run:
        yield from ready.train(run, control, advises=request.compares)


def describe_run(request: Finetuning, ready: Prepared) -> dict[str, Any]:
    model, plan = ready.task.model, ready.plan
    held = sum(len(each.examples) for each in ready.validation if each.held_out)
    return {
        "task": request.task,
        "model": {
            "base": request.model,
            "kind": model.config.kind,
            "heads": list(model.heads),
            "sha256": _base_checksum(request),
        },
        "labels": model.config.labels,
        "request": request.stored(),
        "settings": plan.settings()
        | {
            "epochs": float(f"{plan.steps / plan.steps_per_epoch:.4g}"),
            "head_rate_factor": plan.head_factor,
            "max_length": ready.max_length,
            "validation_share": request.validation_share,
            "held_out_share": round(held / len(ready.splits.files[0].examples), 3) or None,
            "device": model.device.type,
        },
        "data": describe_data(ready.splits.files),
        "versions": versions(),
    }


def resume_finetuning(run: Run, compute: Compute, control: Control) -> Job:
    original = replace(Finetuning.of_run(run.record), compute=compute)
    ready = yield from prepare_again(original, run.record)
    yield from ready.train(run, control, advises=original.compares)


def prepare_again(original: Finetuning, record: dict[str, Any]) -> Steps[Prepared]:
    """As `prepare`, for a run that is resumed. It must find what the run began with."""
    _check_unchanged(original, record)
    ready = yield from prepare(original, record["data"])
    if list(labels := ready.task.model.config.labels) != list(record["labels"]):
        raise ClozelabError(
            f"The run began with the labels {listed(record['labels'])}, and its data now gives "
            f"{listed(labels)}. Run it again."
        )
    return ready


def _check_unchanged(original: Finetuning, record: dict[str, Any]) -> None:
    for source, used in zip((original.source, *original.validation), record["data"], strict=True):
        check_source(source)
        if source_checksum(source) != used["sha256"]:
            files = " or ".join(map(str, parts_of(source)))
            raise ClozelabError(
                f"{files} has changed since the run began. Put the old file back, or run again."
            )
    if _base_checksum(original) != record["model"].get("sha256"):
        raise ClozelabError(
            f"The run's frozen weights came from {original.model}, which has changed since. Run it again."
        )


def prepare(request: Finetuning, recorded: Sequence[Mapping[str, Any]] = ()) -> Steps[Prepared]:
    spec, recipe, name = TASKS[request.task], request.recipe, source_name(request.source)
    for setting in ("prefix", "class_weights"):
        if getattr(recipe, setting) and setting not in spec.settings:
            users = " or ".join(each.name for each in TASKS.values() if setting in each.settings)
            raise ClozelabError(
                f"{flag(setting)} works only with {flag('task', users)}. Remove it, or change the task."
            )
    if recipe.stride is not None and "stride" not in spec.settings:
        yield Notice(f"The stride is not used, since the task {spec.name} has no windows that overlap.")
    splits = yield from read_splits(request, recorded)
    everything = splits.files[0].examples
    task = yield from prepare_task(request, everything)
    if not splits.validation:
        yield Notice("Nothing is held out for validation, so the last step's model is kept.")
    elif not request.validation:
        held = len(splits.validation[0].examples)
        share = held / len(everything)
        yield Notice(
            f"{held:,} of {len(everything):,} examples are held out for validation ({share:.0%}).", False
        )

    lengths = sampled_lengths(task.model.tokenizer, recipe, splits.training) if request.fits_recipe else []
    options = Options(
        max_length(recipe, spec, task.model.config, lengths), True, recipe.prefix, recipe.stride
    )
    scoring = (
        scoring_options(spec, task.model)
        if spec.long_texts != "windows"
        else replace(options, training=False)
    )
    items, validation = (yield from task.encode(splits.training, options, name)), []
    for each in splits.validation:
        yield from check_leakage(splits.training, each.examples, source_name(each.path))
        encoded = yield from task.encode(each.examples, scoring, source_name(each.path))
        validation.append(
            ValidationSet(str(each.path), each.examples, encoded, held_out=not request.validation)
        )
    if recipe.class_weights:
        task.balance(items)
    if request.starts_fitted:
        assert isinstance(task, WholeText)
        vectors, problem = (yield from head_inputs(task, items)), problem_of(spec.name, everything)
        problem.is_balanced = recipe.class_weights
        yield from fit_head(task.model, problem, vectors, splits.training)
    checked = sum(len(each.items) for each in validation)
    plan = request.plan(task.model.config, len(task.model.config.labels), len(items), checked)
    plan = replace(plan, bfloat16=trains_in_bfloat16(request.compute))
    return Prepared(splits, task, items, validation, plan, options.max_length)


def _base_checksum(request: Finetuning) -> str | None:
    """The base model's checksum, if the run has frozen weights that it will read from there again."""
    recipe = request.recipe
    frozen = (recipe.freeze != "none" or recipe.lora_rank) and not recipe.random_start
    return checksum(*weight_paths(locate(request.model))) if frozen else None
