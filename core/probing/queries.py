"""Masked inputs of any length, cut into the windows that an encoder or a decoder can read."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from core.jobs.events import Progress, Steps, T
from core.models.config import Kind
from core.models.model import Model
from core.models.scoring import PredictionSite, predict, start_tokens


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


def collect(
    model: Model, queries: Iterable[Query], read: Callable[[int, Tensor], T], label: str = "Predicting"
) -> Steps[list[T]]:
    """`read(number, log_probabilities)` for each position asked about, so that the large rows can go."""
    sites = [site for query in queries for site in sites_of(model, query)]
    return predict(model, sites, lambda numbers, rows: map(read, numbers, rows.cpu()), Progress(label))


def sites_of(model: Model, query: Query) -> Iterator[PredictionSite]:
    """A prediction site for each position. Positions must ascend."""
    for window in windows(model, query):
        ids, segments, shift = tuple(window.ids), tuple(window.segments), 0
        if model.config.kind is Kind.DECODER:  # the token before a position predicts it
            ids, segments = left_context(model, ids[: window.positions[-1]]), ()
            shift = len(ids) - window.positions[-1] - 1
        yield from (PredictionSite(ids, each + shift, segments=segments) for each in window.positions)


def left_context(model: Model, ids: Sequence[int]) -> tuple[int, ...]:
    """A decoder reads its start token first, unless its template has put one there."""
    return (*(() if model.tokenizer.template.opening else start_tokens(model)), *ids)
