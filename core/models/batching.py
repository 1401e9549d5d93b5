"""Runs a model on many inputs, in batches of about the same length so that little is padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from operator import length_hint
from typing import Any, TypeVar

import torch

from core.jobs.events import Progress, Steps, T
from core.models.config import Kind
from core.models.model import Model
from core.nn.fast.packed import Packed
from core.nn.fast.two_at_once import two_at_once

Input = TypeVar("Input")
_WIDE = 384  # in a narrower model, the two threads mostly wait for Python


def by_length(lengths: Sequence[int], most_tokens: int, most_rows: int = 0) -> Iterator[list[int]]:
    """The indices of each batch. The longest come first, so a lack of memory shows at once."""
    order, done = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while done < len(order):
        rows = max(
            1, min(most_rows or max(128, most_tokens // 8), most_tokens // max(1, lengths[order[done]]))
        )
        yield order[done : done + rows]
        done += rows


def in_batches(
    model: Model,
    compute: Callable[[list[Input]], Iterable[T]],
    inputs: Sequence[Input],
    progress: Progress,
    batches: Iterable[list[int]] | None = None,
    in_turn: bool = False,
) -> Steps[list[T]]:
    """A result for each input, in the inputs' order. `compute` gives those of one batch, with no gradients.

    `batches` are lists of indices, by default by length. A `progress` with no total counts the inputs.
    Unless they must go `in_turn`, two batches may run at once.
    """
    results: list[Any] = [None] * len(inputs)
    if batches is None:
        batches = by_length(list(map(length_hint, inputs)), model.batch_tokens)

    def run(batch: list[int]) -> None:
        with torch.inference_mode():
            for index, result in zip(batch, compute([inputs[index] for index in batch]), strict=True):
                results[index] = result

    batches, done = list(batches), 0
    in_turn = in_turn or len(batches) < 2 or not _suits_two_threads(model)
    with nullcontext(run) if in_turn else two_at_once(run) as start:
        for batch in batches:
            yield progress if progress.total else replace(progress, done=done, total=len(inputs))
            start(batch)
            done += len(batch)
    return results


def _suits_two_threads(model: Model) -> bool:
    """A large encoder on a CPU that is not being trained. Hooks keep state."""
    is_frozen = model.device.type == "cpu" and not any(each.requires_grad for each in model.parameters())
    is_large = isinstance(model.body.first_block.attention, Packed) or (
        is_frozen and model.config.width >= _WIDE
    )
    is_plain = model.config.kind is Kind.ENCODER and not model.body.hooks
    return is_large and is_plain and torch.get_num_threads() % 2 == 0
