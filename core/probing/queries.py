"""Runs an encoder or a decoder on many masked inputs, in batches that leave room to cancel."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from core.jobs.events import Progress, Steps, T
from core.models.config import Kind
from core.models.model import Model
from core.probing.prediction_sites import start_tokens

_BATCH_TOKENS = 512


@dataclass(frozen=True)
class Query:
    """A whole input, special tokens included, and the positions whose predictions are wanted."""

    ids: Sequence[int]
    segments: Sequence[int]
    positions: Sequence[int]

    def masking(self, positions: Iterable[int], mask_id: int) -> "Query":
        ids = list(self.ids)
        for position in positions:
            ids[position] = mask_id
        return Query(ids, self.segments, self.positions)

    def part(self, kept: Sequence[int], positions: Sequence[int]) -> "Query":
        place = {old: new for new, old in enumerate(kept)}
        return Query(
            [self.ids[index] for index in kept],
            [self.segments[index] for index in kept],
            [place[position] for position in positions],
        )


def window_around(model: Model, length: int, first: int, last: int) -> Sequence[int]:
    """As many positions as the model reads: the template's, and those around `first` to `last`."""
    if length <= model.config.max_tokens:
        return range(length)
    template = model.tokenizer.template
    head, tail = len(template.opening), length - len(template.closing)
    room = model.config.max_tokens - template.overhead(pair=False)
    start = max(head, min((first + last) // 2 - room // 2, tail - room))
    return [*range(head), *range(start, start + room), *range(tail, length)]


def windows(model: Model, query: Query) -> Iterator[Query]:
    """The query itself if it fits; else windows of full size, with each position near the middle of one."""
    positions, done = query.positions, 0
    if positions and len(query.ids) <= model.config.max_tokens:
        yield query
        return
    while done < len(positions):
        group = positions[done : bisect_left(positions, positions[done] + model.config.max_tokens // 2)]
        yield query.part(window_around(model, len(query.ids), group[0], group[-1]), group)
        done += len(group)


def surroundings(model: Model, length: int, first: int, last: int) -> Sequence[int]:
    """All the positions that a window for any of `first` to `last` may hold."""
    before, after = (window_around(model, length, each, each) for each in (first, last))
    return sorted({*before, *range(first, last), *after})


def answers(model: Model, queries: Iterable[Query]) -> Iterator[Tensor]:
    """Log-probabilities [positions, vocabulary], one batch at a time. Positions must ascend."""
    batch: list[Query] = []
    for query in queries:
        for window in windows(model, query):
            if batch and sum(len(each.ids) for each in batch) + len(window.ids) > _BATCH_TOKENS:
                yield _answer(model, batch)
                batch = []
            batch.append(window)
    if batch:
        yield _answer(model, batch)


def collect(model: Model, queries: Sequence[Query], read: Callable[[int, Tensor], T]) -> Steps[list[T]]:
    """`read(number, log_probabilities)` for each position asked about, so that the large rows can go."""
    results: list[T] = []
    total = sum(len(query.positions) for query in queries)
    for batch in answers(model, queries):
        results += [read(number, row) for number, row in enumerate(batch, len(results))]
        yield Progress("Predicting", len(results), total)
    return results


def left_context(model: Model, ids: Sequence[int]) -> tuple[int, ...]:
    """A decoder reads its start token first, unless its template has put one there."""
    return (*(() if model.tokenizer.template.opening else start_tokens(model)), *ids)


@torch.inference_mode()
def _answer(model: Model, batch: Sequence[Query]) -> Tensor:
    rows = [row for row, query in enumerate(batch) for _ in query.positions]
    positions = [position for query in batch for position in query.positions]
    if model.config.kind is Kind.DECODER:  # the token before a position predicts it
        ids, _ = model.pad([left_context(model, query.ids[: query.positions[-1]]) for query in batch])
        shift = len(left_context(model, ())) - 1
        return model.log_probabilities(model.body(ids)[rows, [each + shift for each in positions]]).cpu()
    ids, attention_mask = model.pad([query.ids for query in batch])
    segments, _ = model.pad([query.segments for query in batch])
    return model.log_probabilities(model.body(ids, attention_mask, segments)[rows, positions]).cpu()
