"""Batches of sequences of about the same length, so that little is padding."""

from collections.abc import Iterator, Sequence


def by_length(lengths: Sequence[int], most_tokens: int, most_rows: int = 64) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) >= most_rows or (len(batch) + 1) * lengths[index] > most_tokens):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
