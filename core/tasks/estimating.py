"""Scores a model on test examples, with a 95% interval, whatever its task's metric."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import pvariance

import numpy as np
from scipy import special

from core.data.examples import Example
from core.data.splits import folds_of
from core.jobs.events import Steps, quietly
from core.models.model import Model
from core.probing.sets import statistics
from core.tasks.estimates import Estimate
from core.tasks.spec import TaskSpec, metric_scale
from core.tasks.task import AnyTask, Item, Scores, predict_all, trained_task

_GROUPS, _FEWEST_GROUPS = 10, 5


def estimate_on(
    model: Model, spec: TaskSpec, examples: Sequence[Example], method: str
) -> Steps[tuple[Estimate, Scores]]:
    task, options = trained_task(model, spec)
    items = yield from task.encode(examples, options, "The test data")
    predictions = yield from predict_all(task, items, "Testing")
    scores = yield from task.judge(examples, items, predictions)
    metric, value = next(iter(scores.metrics.items()))
    if spec.name == "classification":
        wilson = statistics.accuracy(np.array([each.right for each in scores.outcomes], float))
        ends: list[float] | None = [wilson.low, wilson.high]
    else:
        others = yield from quietly(_without_each_group(task, spec, examples, items, predictions))
        ends = _jackknife(metric, value, [each.metrics[metric] for each in others])
    return Estimate(metric, value, ends, len(examples), method), scores


def _without_each_group(
    task: AnyTask,
    spec: TaskSpec,
    examples: Sequence[Example],
    items: Sequence[Item],
    predictions: Sequence[object],
) -> Steps[list[Scores]]:
    """A language model's items are blocks of the texts run together, so those are grouped instead."""
    folds = folds_of(examples, _GROUPS, 0, spec.form)
    is_stream = spec.long_texts == "stream"
    groups = [at % _GROUPS if is_stream else folds[item.example] for at, item in enumerate(items)]
    found = []
    for group in sorted(set(groups)) if len(set(groups)) >= _FEWEST_GROUPS else ():
        kept = [at for at, fold in enumerate(folds) if is_stream or fold != group]
        place = {old: new for new, old in enumerate(kept)}
        rows = [at for at, own in enumerate(groups) if own != group]
        rest = [replace(items[at], example=place[items[at].example]) for at in rows]
        found.append(
            (yield from task.judge([examples[at] for at in kept], rest, [predictions[at] for at in rows]))
        )
    return found


def _jackknife(metric: str, value: float, others: Sequence[float]) -> list[float] | None:
    """Student's t interval, from the scores with each group left out in turn."""
    if not others:
        return None
    freedom = len(others) - 1
    reach = float(special.stdtrit(freedom, 0.975)) * math.sqrt(freedom * pvariance(others))
    is_correlation = metric == "pearson"
    highest = 1.0 if is_correlation or metric_scale(metric) > 1 else math.inf
    return [max(-1.0 * is_correlation, value - reach), min(highest, value + reach)]
