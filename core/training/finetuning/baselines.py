"""The job that scores the baselines and then a run, all on the split that fine-tuning would use."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch

from core.baselines.frozen import frozen_classifier, last_layer
from core.baselines.results import TASKS_WITH_BASELINES, TITLES, Baseline, Baselines, FittedHead
from core.baselines.scoring import BaselineScorer, shots_of
from core.baselines.zero_shot import entailment_class
from core.data.examples import Example, count_shared
from core.data.files.sources import files_of, source_checksum, source_name
from core.data.splits import check_leakage
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps, quietly
from core.jobs.mentions import flag
from core.models.checkpoints import Checkpoint, save_checkpoint
from core.models.config import TEMPERATURE_KEY, Kind
from core.models.pooling import read_pooling
from core.models.shared import shared_model
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate, run_of
from core.nn.devices import choose_device
from core.storage.runs import Run
from core.tasks.estimates import HELD_OUT, Estimate
from core.tasks.registry import TASKS
from core.tasks.seen import not_trained_on, note_training
from core.training.events import BaselineScores, Validation
from core.training.finetuning.settings import Finetuning
from core.training.finetuning.splits import Splits, read_splits
from core.training.records import data_name, describe_data, versions


def score_baselines(request: Finetuning, shots: int | None, trained: str) -> Job:
    """`request.model` gives the sentence vectors. With none, only the first two baselines are scored."""
    if request.task not in TASKS_WITH_BASELINES:
        raise ClozelabError(f"There are baselines only for the tasks {', '.join(TASKS_WITH_BASELINES)}.")
    splits = yield from read_splits(request)
    if not splits.validation:
        raise ClozelabError("Nothing is held out to score on. Give a validation file, or more examples.")
    training, validation = _few(request, splits.training, shots), splits.validation[0]
    yield from check_leakage(training, validation.examples, source_name(validation.path))
    scorer = BaselineScorer(TASKS[request.task], training, validation.examples)
    yield from scorer.problem.learn_spellings(validation.examples)
    found = Baselines(len(training), len(validation.examples), [scorer.majority()])
    yield found
    yield (found := replace(found, baselines=[*found.baselines, (yield from scorer.bag_of_words())]))
    if request.model:
        found = yield from _with_vectors(found, scorer, request, splits, shots)
    if trained and (baseline := (yield from _score_run(scorer, request, trained, splits.training))):
        yield replace(found, baselines=[*found.baselines, baseline])


def _few(request: Finetuning, training: Sequence[Example], shots: int | None) -> Sequence[Example]:
    if shots and request.task == "regression":
        raise ClozelabError(f"{flag('shots')} counts the examples of each label, and regression has none.")
    return [training[at] for at in shots_of(training, shots, request.recipe.seed)] if shots else training


def _with_vectors(
    found: Baselines, scorer: BaselineScorer, request: Finetuning, splits: Splits, shots: int | None
) -> Steps[Baselines]:
    model = yield from shared_model(request.model, request.compute)
    if entailment_class(model) is None and not read_pooling(model.folder).is_own:
        model.require("A sentence vector", Kind.ENCODER)
        yield Notice(
            f"{model.name} was not trained to give sentence vectors, so zero-shot will be poor.", False
        )
    if baseline := (yield from scorer.zero_shot(model)):
        yield (found := replace(found, baselines=[*found.baselines, baseline]))
    checkpoint = Checkpoint(locate(request.model), model.name)
    baseline, frozen = yield from scorer.frozen(checkpoint, choose_device(request.compute))
    config, layer = frozen.task.model.config, last_layer(frozen.task.model)
    weights = {name: each.cpu().numpy() for name, each in layer.state_dict().items()}
    head = FittedHead(
        config.labels, weights, config.stored, frozen.loss, shots, source_checksum(request.source)
    )
    yield (found := replace(found, baselines=[*found.baselines, baseline], head=head))
    curve, gain = yield from scorer.curve(frozen, request.recipe.seed)
    yield (found := replace(found, curve=curve, gain=gain))
    return found


def _score_run(
    scorer: BaselineScorer, request: Finetuning, trained: str, whole_training: Sequence[Example]
) -> Steps[Baseline | None]:
    model = yield from shared_model(trained, request.compute)
    run, validation = run_of(model.folder), scorer.validation
    record = run.record if run else {}
    if record.get("steps") == 0:
        yield Notice(f"{model.name} is a frozen baseline, so there is no fine-tuned model to compare.", False)
        return None
    unseen = (yield from not_trained_on(run, validation)) if run else validation
    if unseen is None:
        yield Notice(
            f"The file that {model.name} was trained on has changed or moved. It may have seen these "
            "validation examples, so it is not compared."
        )
        return None
    if (seen := len(validation) - len(unseen)) > count_shared(whole_training, validation):
        yield Notice(
            f"{model.name} was trained on another split, with {seen:,} of these {len(validation):,} "
            "validation examples. So it is not compared."
        )
        return None
    try:
        yield from scorer.problem.learn_classes(model.config.labels)
    except ClozelabError as error:
        yield Notice(f"{model.name} is not compared. {error}")
        return None
    if any(each["held_out"] or each["file"] in map(str, request.validation) for each in _choosing(record)):
        yield Notice(
            f"These examples helped to choose {model.name}, so its score here is too high. "
            "Its run has a fair one."
        )
    if len(scorer.training) < len(whole_training):
        yield Notice(
            f"Only the baselines are limited to a few examples a class. {model.name} is as it was trained."
        )
    return (yield from scorer.trained(model, record.get("seconds")))


def _choosing(record: Mapping[str, Any]) -> Sequence[Mapping[str, Any]]:
    """The validation set that chose a run's checkpoint, if it had one."""
    return list((record.get("best") or {}).get("validation", ()))[:1]


def _as_baselines(scored: Sequence[Baseline]) -> BaselineScores:
    return {next(iter(scored[0].metrics)): {TITLES[each.name].lower(): each.score for each in scored}}


def keep_frozen(request: Finetuning, found: Baselines) -> Job:
    """Saves the frozen baseline as a run that took no steps, so that it opens wherever a run does."""
    yield Progress("Saving")
    head, at = found.head, [each.name for each in found.baselines].index("frozen")
    assert head
    if source_checksum(request.source) != head.checksum:
        raise ClozelabError(f"{source_name(request.source)} has changed since the baselines were scored.")
    splits = yield from quietly(read_splits(request))
    training = _few(request, splits.training, head.shots)
    held = splits.validation[0]
    (*others, own) = found.baselines[: at + 1]
    model = frozen_classifier(
        Checkpoint(locate(request.model), model_title(request.model)), head.labels, torch.device("cpu")
    )
    model.config = replace(model.config, stored=head.stored)
    last_layer(model).load_state_dict({name: torch.from_numpy(each) for name, each in head.weights.items()})
    settings = {"method": own.about, "shots": head.shots, "examples": len(training)}
    result = Validation(str(held.path), not request.validation, len(held.examples), head.loss, own.metrics)
    description = {
        "task": request.task,
        "model": {"base": request.stored()["model"], "kind": model.config.kind, "heads": list(model.heads)},
        "labels": model.config.labels,
        "settings": {**settings, "validation_share": request.validation_share, "seed": request.recipe.seed},
        "data": describe_data(splits.files),
        "baselines": _as_baselines(others),
        "estimate": asdict(
            Estimate(next(iter(own.metrics)), own.score, own.interval, len(held.examples), HELD_OUT)
        ),
        "versions": versions(),
    }
    name = f"{model.name}, frozen, on {data_name(files_of(request.train)[0])}"
    with Run.create(name, description, request.out) as run:
        note_training(run, training)
        run.log({"step": 0, "validation": 0, "loss": head.loss, **own.metrics})
        totals = {"steps": 0, "seconds": own.seconds, "final_loss": head.loss, "status": "finished"}
        run.keep_checkpoint(
            0,
            "best",
            partial(save_checkpoint, model, temperature=head.stored.get(TEMPERATURE_KEY, 1.0)),
            best={"step": 0, "validation": [asdict(result)]},
            **totals,
        )
    saved = replace(own, checkpoint=run.checkpoint())
    yield replace(found, baselines=[saved if each is own else each for each in found.baselines])
