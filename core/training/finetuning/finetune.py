"""The jobs that begin a fine-tuning run, and that take one up again."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from core.data.examples import LabelledData
from core.data.files.sources import check_source, files_of, source_checksum, source_name
from core.data.splits import check_leakage
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Steps
from core.models.sources.locating import locate, weight_paths
from core.nn.devices import trains_in_bfloat16
from core.storage.compute import Compute
from core.storage.files import checksum
from core.storage.runs import Run, check_run_target
from core.tasks.registry import TASKS
from core.tasks.task import AnyTask, Item, Options, scoring_options
from core.training.events import Control
from core.training.finetuning.preparation import Splits, prepare_task, read_splits
from core.training.finetuning.settings import Finetuning
from core.training.loop import Training, ValidationSet
from core.training.recipe import Plan, make_plan, max_length
from core.training.records import data_name, versions
from core.training.stepping import Epochs


@dataclass(frozen=True)
class Prepared:
    splits: Splits
    task: AnyTask
    items: list[Item]
    validation: list[ValidationSet]
    plan: Plan

    def train(self, run: Run, control: Control) -> Job:
        return Training(self.task, Epochs(self.items, self.plan), self.validation, self.plan, run).job(
            control
        )


def finetune(request: Finetuning, control: Control) -> Job:
    if request.out:
        check_run_target(request.out)
    ready = yield from prepare(request)
    name = f"{ready.task.model.name} on {data_name(files_of(request.train)[0])}"
    with Run.create(name, describe_run(request, ready), request.out) as run:
        yield from ready.train(run, control)


def describe_run(request: Finetuning, ready: Prepared) -> dict[str, Any]:
    model = ready.task.model
    length = max_length(request.recipe, TASKS[request.task], model.config)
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
        "settings": ready.plan.settings()
        | {"max_length": length, "validation_share": request.validation_share, "device": model.device.type},
        "data": [
            _describe(each, "validation" if index else "train")
            for index, each in enumerate(ready.splits.files)
        ],
        "versions": versions(),
    }


def resume_finetuning(run: Run, compute: Compute, control: Control) -> Job:
    original = replace(Finetuning.of_run(run.record), compute=compute)
    check_unchanged(original, run.record)
    yield from (yield from prepare(original, run.record["data"])).train(run, control)


def check_unchanged(original: Finetuning, record: dict[str, Any]) -> None:
    for source, used in zip((original.train, *original.validation), record["data"], strict=True):
        check_source(source)
        if source_checksum(source) != used["sha256"]:
            raise ClozelabError(
                f"{source} has changed since the run began. Put the old file back, or run again."
            )
    if _base_checksum(original) != record["model"].get("sha256"):
        raise ClozelabError(
            f"The run's frozen weights came from {original.model}, which has changed since. Run it again."
        )


def prepare(request: Finetuning, recorded: Sequence[Mapping[str, Any]] = ()) -> Steps[Prepared]:
    spec, recipe, name = TASKS[request.task], request.recipe, source_name(request.train)
    for setting in ("prefix", "class_weights"):
        if getattr(recipe, setting) and setting not in spec.settings:
            users = " or ".join(each.name for each in TASKS.values() if setting in each.settings)
            flag = setting.replace("_", "-")
            raise ClozelabError(f"--{flag} works only with --task {users}. Remove it, or change the task.")
    splits = yield from read_splits(request, recorded)
    everything = splits.files[0].examples
    task = yield from prepare_task(request, everything)
    if not splits.validation:
        yield Notice("Nothing is held out for validation, so the last step's model is kept.")
    elif not request.validation:
        yield Notice(
            f"{len(splits.validation[0].examples):,} of {len(everything):,} examples are held out "
            "for validation.",
            False,
        )

    options = Options(max_length(recipe, spec, task.model.config), True, recipe.prefix, recipe.stride)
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
    plan = make_plan(recipe, spec, task.model.config, len(items), sum(len(each.items) for each in validation))
    return Prepared(
        splits, task, items, validation, replace(plan, bfloat16=trains_in_bfloat16(request.compute))
    )


def _base_checksum(request: Finetuning) -> str | None:
    """The saved state has only the weights that are trained. The others are read from the base again."""
    recipe = request.recipe
    frozen = (recipe.freeze != "none" or recipe.lora_rank) and not recipe.random_start
    return checksum(*weight_paths(locate(request.model))) if frozen else None


def _describe(data: LabelledData, role: str) -> dict[str, object]:
    return {
        "role": role,
        "file": ",".join(str(path.absolute()) for path in files_of(data.path)),
        "sha256": source_checksum(data.path),
        "examples": len(data.examples),
        "columns": asdict(data.found),
    }
