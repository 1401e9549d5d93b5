"""Choosing the tokens or spans that a model must predict, and hiding them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.text.backend.tokenizer import Tokenizer
from core.text.corruption import Corruption, Shown
from core.text.tokens import Span

MOST_WORDS = 10


def _choosable(tokenizer: Tokenizer, ids: Sequence[int]) -> list[int]:
    ordinary = [place for place, token in enumerate(ids) if token not in tokenizer.special_ids]
    # A text of only unknown words must still give a loss.
    return ordinary or [place for place, token in enumerate(ids) if token == tokenizer.unknown_id]


def choose_tokens(
    tokenizer: Tokenizer, ids: Sequence[int], corruption: Corruption, generator: np.random.Generator
) -> tuple[list[int], list[int]]:
    """The positions to predict, and whether each is masked, replaced or kept."""
    choosable = _choosable(tokenizer, ids)
    chosen, shown = corruption.draw(len(choosable), generator)
    return [choosable[index] for index in chosen], shown.tolist()


def corrupt(
    tokenizer: Tokenizer,
    ids: Sequence[int],
    places: Sequence[int],
    shown: Sequence[int],
    generator: np.random.Generator,
) -> list[int]:
    seen = list(ids)
    for place, how in zip(places, shown, strict=True):
        if how == Shown.MASK:
            seen[place] = tokenizer.mask_id or 0
        elif how == Shown.RANDOM:
            seen[place] = tokenizer.ordinary_ids[int(generator.integers(len(tokenizer.ordinary_ids)))]
    return seen


@cache
def word_count_odds(mean: float | None) -> NDArray[np.float64]:
    """The chances of 1 to 10 words: geometric with p = 0.2 (mean 3.8), or with the p that gives `mean`."""
    counts = np.arange(1, MOST_WORDS + 1)
    ratios = np.array([0.8]) if mean is None else np.geomspace(1e-4, 1e4, 20_001)
    odds = ratios[:, None] ** counts
    odds /= odds.sum(1, keepdims=True)
    nearest: NDArray[np.float64] = odds[np.abs(odds @ counts - (mean or 0)).argmin()].copy()
    return nearest


class WordSpan(NamedTuple):
    start: int
    end: int
    words: int  # as drawn, before any clipping
    shown: int


def choose_word_spans(
    tokenizer: Tokenizer, ids: Sequence[int], corruption: Corruption, generator: np.random.Generator
) -> list[WordSpan]:
    """SpanBERT's spans of whole words. No two touch, so the tokens on both sides of each can be seen."""
    choosable, words = _choosable(tokenizer, ids), list[Span]()
    for place in choosable:
        if words and words[-1][1] == place and ids[place] in tokenizer.later_pieces:
            words[-1] = words[-1][0], place + 1
        else:
            words.append((place, place + 1))
    # How many free words follow in a row from each, itself included
    runs = np.ones(len(words), int)
    for index in reversed(range(len(words) - 1)):
        runs[index] += runs[index + 1] * (words[index][1] == words[index + 1][0])
    spans, left, odds = [], corruption.budget(len(choosable)), word_count_odds(corruption.span)
    while left and runs.any():
        drawn = int(generator.choice(MOST_WORDS, p=odds)) + 1
        count = min(drawn, left, int(runs.max()))
        first = int(generator.choice(np.flatnonzero(runs >= count)))
        start, end = words[first][0], min(words[first + count - 1][1], words[first][0] + left)
        spans.append(WordSpan(start, end, drawn, int(generator.choice(len(Shown), p=corruption.shares))))
        left -= end - start
        runs[:first] = np.minimum(runs[:first], np.arange(first)[::-1])
        runs[first : first + count + 1] = 0
    return sorted(spans)


def choose_token_spans(
    count: int, corruption: Corruption, mean: float, most: int, generator: np.random.Generator
) -> list[Span]:
    """T5's spans among `count` tokens: at least one, at most `most`, and no two touching."""
    dropped = min(corruption.budget(count), max(1, count - 1))
    kept = count - dropped
    spans = max(1, min(round(dropped / mean), kept + 1, most))
    ends = np.append(np.sort(generator.choice(dropped - 1, spans - 1, replace=False)) + 1, dropped)
    kept_before = np.sort(generator.choice(kept + 1, spans, replace=False))
    return list(
        zip((np.append(0, ends[:-1]) + kept_before).tolist(), (ends + kept_before).tolist(), strict=True)
    )
