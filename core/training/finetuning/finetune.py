"""The jobs that begin a fine-tuning run, and that take one up again."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from core.data.examples import Example
from core.data.files.sources import files_of, source_name
from core.data.splits import check_leakage
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Job, ModelNeeded, Notice, Steps, quietly
from core.jobs.wording import listed
from core.models.sources.locating import locate, weight_paths
from core.models.sources.sentence_modules import is_sentence_encoder
from core.nn.devices import trains_in_bfloat16
from core.storage.compute import Compute
from core.storage.files import checksum
from core.storage.runs import Run, check_run_target
from core.tasks.estimates import HELD_OUT, TEST_FILE
from core.tasks.registry import TASKS
from core.tasks.seen import note_training
from core.tasks.task import AnyTask, Item, Options, scoring_options
from core.training import distributed
from core.training.events import Trained
from core.training.finetuning.advice import advise
from core.training.finetuning.assessing import Rivals, assess, score_rivals
from core.training.finetuning.forecast import sampled_lengths
from core.training.finetuning.linear_probe import Vectors, fit_probe
from core.training.finetuning.preparation import prepare_task
from core.training.finetuning.settings import Finetuning
from core.training.finetuning.splits import (
    Splits,
    check_data_unchanged,
    describe_test,
    read_splits,
    validation_and_test,
)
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
    test: Sequence[Example] = ()

    def rivals(self, request: Finetuning) -> Steps[Rivals | None]:
        if not request.compares:
            return None
        validation = self.validation[0].examples if self.validation else ()
        return (yield from score_rivals(request, self.splits.training, validation, self.test))

    def train(self, request: Finetuning, run: Run, control: Control, rivals: Rivals | None) -> Job:
        note_training(run, self.splits.training)
        training = Training(self.task, Epochs(self.items, self.plan), self.validation, self.plan, run)
        method = TEST_FILE if request.test or request.validation else HELD_OUT
        assessing = partial(assess, request, run, self.test, method, rivals) if request.estimates else None
        with closing(training.job(control, assessing)) as events:
            for event in events:
                if request.compares and isinstance(event, Trained):
                    yield from advise(event)
                yield event


def finetune(request: Finetuning, control: Control, vectors: Vectors | None = None) -> Job:
    if request.out:
        check_run_target(request.out)
    yield ModelNeeded(request.model)
    ready = yield from prepare(request, vectors=vectors)
    name = f"{ready.task.model.name} on {data_name(files_of(request.train)[0])}"
    rivals = yield from ready.rivals(request)
    baselines = rivals.on_validation() if rivals else {}
    description = describe_run(request, ready) | ({"baselines": baselines} if baselines else {})
    with Run.create(name, description, request.out) as run:
        yield from ready.train(request, run, control, rivals)


def describe_run(request: Finetuning, ready: Prepared) -> dict[str, Any]:
    model, plan = ready.task.model, ready.plan
    held = len(ready.splits.files[0].examples) - len(ready.splits.training)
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
        **describe_test(request),
        "versions": versions(),
    }


def resume_finetuning(run: Run, compute: Compute, control: Control, vectors: Vectors | None = None) -> Job:
    original = replace(Finetuning.of_run(run.record), compute=compute)
    ready = yield from prepare_again(original, run.record, vectors)
    is_leader = original.estimates and not distributed.rank()
    yield from ready.train(original, run, control, (yield from ready.rivals(original)) if is_leader else None)


def prepare_again(
    original: Finetuning, record: dict[str, Any], vectors: Vectors | None = None
) -> Steps[Prepared]:
    """As `prepare`, for a run that is resumed. It must find what the run began with."""
    check_data_unchanged(original, record)
    if _base_checksum(original) != record["model"].get("sha256"):
        raise ClozelabError(
            f"The run's frozen weights came from {original.model}, which has changed since. Run it again."
        )
    ready = yield from prepare(original, record["data"], vectors)
    if list(labels := ready.task.model.config.labels) != list(record["labels"]):
        raise ClozelabError(
            f"The run began with the labels {listed(record['labels'])}, and its data now gives "
            f"{listed(labels)}. Run it again."
        )
    return ready


def prepare(
    request: Finetuning, recorded: Sequence[Mapping[str, Any]] = (), vectors: Vectors | None = None
) -> Steps[Prepared]:
    spec, recipe, name = TASKS[request.task], request.recipe, source_name(request.source)
    request.check_settings()
    if recipe.stride is not None and "stride" not in spec.settings:
        yield Notice(f"The stride is not used, since the task {spec.name} has no windows that overlap.")
    splits = yield from read_splits(request, recorded)
    everything = splits.files[0].examples
    checked, test = yield from validation_and_test(request, splits)
    task, is_fitted = yield from prepare_task(request, everything)
    if test and not (request.test or request.validation):
        task.fewest_to_calibrate //= 2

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
    for each in checked:
        yield from check_leakage(splits.training, each.examples, source_name(each.path))
        encoded = yield from task.encode(each.examples, scoring, source_name(each.path))
        validation.append(
            ValidationSet(str(each.path), each.examples, encoded, held_out=not request.validation)
        )
    if test:  # a test file that does not fit is refused before training
        yield from quietly(task.encode(test, scoring, source_name(request.test or request.source)))
    if recipe.class_weights:
        task.balance(items)
    if is_fitted:
        yield from fit_probe(request, task, everything, splits.training, items, vectors)
    config, held = task.model.config, sum(len(each.items) for each in validation)
    is_short = is_fitted and is_sentence_encoder(locate(request.model))
    plan = request.plan(config, len(config.labels), len(items), held, is_short=is_short)
    plan = replace(plan, bfloat16=trains_in_bfloat16(request.compute), keeps_first=is_fitted)
    return Prepared(splits, task, items, validation, plan, options.max_length, test)


def _base_checksum(request: Finetuning) -> str | None:
    """The base model's checksum, if the run has frozen weights that it will read from there again."""
    recipe = request.recipe
    frozen = (recipe.freeze != "none" or recipe.lora_rank) and not recipe.random_start
    return checksum(*weight_paths(locate(request.model))) if frozen else None
