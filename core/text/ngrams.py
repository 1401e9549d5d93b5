"""How varied a text is, by its runs of n tokens."""

from collections.abc import Iterable, Sequence

from core.jobs.events import T


def ngrams(items: Sequence[T], size: int) -> list[tuple[T, ...]]:
    return list(zip(*(items[start:] for start in range(size)), strict=False))


def distinct(texts: Iterable[Sequence[object]], size: int) -> float | None:
    """Distinct-n: unique n-grams as a share of all, over all the texts. None if there are none.

    "a b a b" has the bigrams ab, ba and ab, so its distinct-2 is 2/3.
    """
    grams = [gram for text in texts for gram in ngrams(text, size)]
    return len(set(grams)) / len(grams) if grams else None


def repetition(text: Sequence[object]) -> float:
    """The share of 4-grams that repeat an earlier one."""
    return 1 - (distinct([text], 4) or 1)
