"""The job that answers for one typed text, and then weighs its words by leaving each out in turn."""

import math
from dataclasses import replace
from typing import Any

import torch

from core.data.examples import Example
from core.data.words import split_words
from core.jobs.events import Job, Notice, Progress, Steps, quietly
from core.tasks.registry import open_task
from core.tasks.requests import Outcome, Tried, TryRequest
from core.tasks.specs import TASKS
from core.tasks.task import Options, Task, score_all

_MOST_WEIGHED = 200  # words


def try_text(request: TryRequest) -> Job:
    task, options = yield from open_task(request.task, request.model, request.compute, request.prefix)
    example, form = Example(request.text, pair=request.pair), TASKS[request.task].form
    items = yield from task.encode([example], options, task.model.name)
    scores = yield from score_all(task, [example], items, "Answering")
    if not math.isfinite(scores.loss):
        raise task.model.damaged()
    outcome = scores.outcomes[0]
    if form == "plain":
        outcome = Outcome(example, f"Perplexity {scores.metrics['perplexity']:,.1f}")
    texts = [request.text, *([] if request.pair is None else [request.pair])]
    result = Tried(outcome, [split_words(text) for text in texts], {})
    yield result

    target = task.as_target(outcome)
    if target is None:
        return
    words = [
        (side, number, span)
        for side, spans in enumerate(result.words)
        for number, span in enumerate(spans)
        if not (side and any(start < span[1] and span[0] < end for start, end in target.answers))
    ]
    if len(words) > _MOST_WEIGHED:
        yield Notice(f"Only the first {_MOST_WEIGHED} words are weighed.", warning=False)
    whole = yield from _support(task, target, options)
    for done, (side, number, (start, end)) in enumerate(words[:_MOST_WEIGHED]):
        shorter = texts[side][:start].removesuffix(" ") + texts[side][end:]
        lost = len(texts[side]) - len(shorter)
        moved = tuple(
            (first - lost, last - lost) if side and first >= end else (first, last)
            for first, last in target.answers
        )
        without = target._replace(pair=shorter, answers=moved) if side else target._replace(text=shorter)
        result = replace(
            result,
            support=result.support | {(side, number): whole - (yield from _support(task, without, options))},
        )
        yield result
        yield Progress("Weighing words", done, min(len(words), _MOST_WEIGHED))


def _support(task: Task[Any], example: Example, options: Options) -> Steps[float]:
    items = yield from quietly(task.encode([example], options, task.model.name))
    with torch.inference_mode():
        return task.support(items)
