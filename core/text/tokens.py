"""Tokens and character spans as plain data. Offsets count code points."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from msgspec import Struct

Span: TypeAlias = tuple[int, int]

_SURROGATE = re.compile("[\ud800-\udfff]")


class Token(Struct, frozen=True, gc=False):
    id: int
    label: str  # readable: `##ing`, `␣the`, or the bytes of a split character
    start: int = 0
    end: int = 0
    special: bool = False  # added by the model's template, so it has no characters

    def overlaps(self, span: Span) -> bool:
        return self.start < span[1] and span[0] < self.end


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no tokenizer accepts. Offsets do not move."""
    return _SURROGATE.sub("\ufffd", text)


def common_prefix(first: Sequence[object], second: Sequence[object]) -> int:
    """How many leading items two sequences share."""
    shorter = min(len(first), len(second))
    if first[:shorter] == second[:shorter]:
        return shorter
    return next((index for index in range(shorter) if first[index] != second[index]), shorter)


def follow_edit(spans: Iterable[Span], before: str, after: str) -> tuple[Span | None, ...]:
    """Where spans of `before` lie in `after`. A span that the edit replaced whole becomes None.

    Inserting "big " at the start of "a cat" moves (2, 5) to (6, 9).
    """
    start = common_prefix(before, after)
    # The unchanged start and end overlap when the edit repeats a letter that stands beside it.
    end, shift = len(before) - common_prefix(before[::-1], after[::-1]), len(after) - len(before)
    moved: list[Span | None] = []
    for first, last in spans:
        if last <= start:
            moved.append((first, last))
        elif first >= end:
            moved.append((first + shift, last + shift))
        elif first <= start and end <= last and (start, end) != (first, last) and first < last + shift:
            moved.append((first, last + shift))
        else:
            moved.append(None)
    return tuple(moved)
