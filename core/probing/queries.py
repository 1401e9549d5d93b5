"""Runs an encoder on many masked inputs, in batches that leave room to cancel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from core.jobs.errors import ClozelabError
from core.models.model import Model

_BATCH_TOKENS = 512


@dataclass(frozen=True)
class Query:
    """A whole input, special tokens included, and the positions whose predictions are wanted."""

    ids: Sequence[int]
    segments: Sequence[int]
    positions: Sequence[int]


def mask_id_of(model: Model) -> int:
    if model.tokenizer.mask_id is None:
        raise ClozelabError(f"The tokenizer of {model.name} has no mask token. Choose another model.")
    return model.tokenizer.mask_id


def windows(model: Model, query: Query) -> list[Query]:
    """The query itself if it fits; else windows of full size, with each position near the middle of one."""
    if len(query.ids) <= model.config.max_tokens:
        return [query]
    template = model.tokenizer.template
    head, tail = len(template.opening), len(query.ids) - len(template.closing)
    room = model.config.max_tokens - template.overhead(pair=False)
    parts, waiting = [], list(query.positions)
    while waiting:
        group = [position for position in waiting if position - waiting[0] <= room // 2]
        start = max(head, min((group[0] + group[-1]) // 2 - room // 2, tail - room))
        ids, segments = (
            [*row[:head], *row[start : start + room], *row[tail:]] for row in (query.ids, query.segments)
        )
        parts.append(Query(ids, segments, [position - start + head for position in group]))
        waiting = waiting[len(group) :]
    return parts


def answers(model: Model, queries: Sequence[Query]) -> Iterator[Tensor]:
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


@torch.inference_mode()
def _answer(model: Model, batch: Sequence[Query]) -> Tensor:
    ids, real = model.pad([query.ids for query in batch])
    segments, _ = model.pad([query.segments for query in batch])
    rows = [row for row, query in enumerate(batch) for _ in query.positions]
    positions = [position for query in batch for position in query.positions]
    return model.log_probabilities(model.body(ids, real, segments)[rows, positions]).cpu()
