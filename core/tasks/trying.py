"""Answers for one typed text, and then weighs its words by leaving each out in turn."""

from dataclasses import replace
from itertools import islice

import torch

from core.data.examples import Example
from core.data.words import split_words
from core.jobs.events import Job, Notice, Progress, Steps, quietly
from core.models.model import Model
from core.tasks.results import Tried
from core.tasks.spec import TaskSpec
from core.tasks.task import AnyTask, Options, trained_task

_MOST_WEIGHED = 200  # words


def try_text(
    model: Model, spec: TaskSpec, text: str, pair: str | None = None, prefix: str | None = None
) -> Job:
    task, options = trained_task(model, spec, prefix)
    text, pair = spec.form.trimmed(text), pair and pair.strip()  # as a file's cells are
    (outcome,) = yield from task.answer([spec.form.unlabelled(text, pair)], options, model.name)
    result = Tried(task.shown(outcome), [split_words(each) for each in (text, pair) if each is not None], {})
    yield result

    target = task.as_target(outcome)
    if target is None:
        return
    shorter = (
        ((side, number), target.without(side, *span))
        for side, spans in enumerate(result.words)
        for number, span in enumerate(spans)
    )
    words = list(islice(((place, each) for place, each in shorter if each), _MOST_WEIGHED + 1))
    if len(words) > _MOST_WEIGHED:
        yield Notice(f"Only the first {_MOST_WEIGHED} words are weighed.", warning=False)
    whole = yield from _support(task, target, options)
    for done, (place, without) in enumerate(words[:_MOST_WEIGHED]):
        lost = whole - (yield from _support(task, without, options))
        result = replace(result, support=result.support | {place: lost})
        yield result
        yield Progress("Weighing words", done, min(len(words), _MOST_WEIGHED))


def _support(task: AnyTask, example: Example, options: Options) -> Steps[float]:
    items = yield from quietly(task.encode([example], options, task.model.name))
    with torch.inference_mode():
        return task.support(items)
