"""Batches of sequences of about the same length, so that little is padding."""

from collections.abc import Iterator, Sequence


def by_length(lengths: Sequence[int], most_tokens: int, most_rows: int = 64) -> Iterator[list[int]]:
    """The indices of each batch. The longest come first, so a lack of memory shows at once."""
    order, done = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while done < len(order):
        rows = max(1, min(most_rows, most_tokens // max(1, lengths[order[done]])))
        yield order[done : done + rows]
        done += rows
