"""Where the two sentences of a minimal pair differ."""

from core.text.tokens import Span, common_prefix
from core.text.words import word_spans


def contrast(good: str, bad: str) -> tuple[Span, str]:
    """The whole words of `good` that differ, and what `bad` has in their place. Neither side is empty."""
    spans = word_spans(good), word_spans(bad)
    first, second = (
        [text[slice(*span)] for span in own] for text, own in zip((good, bad), spans, strict=True)
    )
    shorter = min(len(first), len(second))
    start = min(common_prefix(first, second), shorter - 1)
    end = min(common_prefix(first[::-1], second[::-1]), shorter - start - 1)
    if start < 0:
        return (0, len(good)), bad
    ours, theirs = ((own[start][0], own[len(own) - end - 1][1]) for own in spans)
    return ours, bad[slice(*theirs)]
