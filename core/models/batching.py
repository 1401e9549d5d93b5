"""Runs a model on many inputs, in batches of about the same length so that little is padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import length_hint
from typing import Any, TypeVar

import torch

from core.jobs.events import Progress, Steps, T
from core.models.model import Model

Input = TypeVar("Input")


def by_length(lengths: Sequence[int], most_tokens: int, most_rows: int = 128) -> Iterator[list[int]]:
    """The indices of each batch. The longest come first, so a lack of memory shows at once."""
    order, done = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while done < len(order):
        rows = max(1, min(most_rows, most_tokens // max(1, lengths[order[done]])))
        yield order[done : done + rows]
        done += rows


def in_batches(
    model: Model,
    compute: Callable[[list[Input]], Iterable[T]],
    inputs: Sequence[Input],
    progress: Progress,
    batches: Iterable[list[int]] | None = None,
) -> Steps[list[T]]:
    """A result for each input, in the inputs' order. `compute` gives those of one batch, with no gradients.

    `batches` are lists of indices, by default by length. A `progress` with no total counts the inputs.
    """
    results: list[Any] = [None] * len(inputs)
    done = 0
    if batches is None:
        batches = by_length(list(map(length_hint, inputs)), model.batch_tokens)
    for batch in batches:
        yield progress if progress.total else replace(progress, done=done, total=len(inputs))
        with torch.inference_mode():
            for index, result in zip(batch, compute([inputs[index] for index in batch]), strict=True):
                results[index] = result
        done += len(batch)
    return results


def as_part_of(progress: Progress, steps: Steps[T]) -> Steps[T]:
    """The same work, which reports the whole job's progress and not its own."""
    try:
        while True:
            next(steps)
            yield progress
    except StopIteration as end:
        value: T = end.value
        return value
