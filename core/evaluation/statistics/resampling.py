"""How far a score can be trusted: bootstrap intervals, and paired tests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.evaluation.metrics.definitions import Measure, Values

FEWEST_ITEMS = 10
LEVEL = 0.05
RESAMPLES = 1000
_SHUFFLES = 2000
_MOST_WEIGHTS = 2_000_000  # held at once


class Interval(NamedTuple):
    low: float
    high: float


def _chunks(rounds: int, items: int) -> Iterator[int]:
    size = max(1, _MOST_WEIGHTS // items)
    return (min(size, rounds - start) for start in range(0, rounds, size))


def _resampled(statistics: Values) -> Values:
    """[resamples, statistics]: the sums over bootstrap samples of the items."""
    generator, count, sums = np.random.default_rng(0), len(statistics), []
    for rounds in _chunks(RESAMPLES, count):
        drawn = generator.integers(count, size=(rounds, count)) + count * np.arange(rounds)[:, None]
        sums.append(np.bincount(drawn.ravel(), minlength=rounds * count).reshape(rounds, count) @ statistics)
    return np.concatenate(sums)


def _middle(values: Values) -> Interval:
    return Interval(*np.quantile(values, [LEVEL / 2, 1 - LEVEL / 2]).tolist())


def interval(measure: Measure) -> Interval | None:
    if measure.statistics is None or measure.present.sum() < FEWEST_ITEMS:
        return None
    return _middle(measure.total(_resampled(measure.statistics[measure.present])))


class Difference(NamedTuple):
    """The first's score less the second's, on the items that both have."""

    value: float
    items: int
    interval: Interval | None = None
    p: float | None = None


def difference(first: Measure, second: Measure) -> Difference | None:
    """If the systems were alike, swapping their outputs for any items would change nothing.

    The p-value is the share of random swaps that give a difference as large as the one seen.
    """
    shared = first.present & second.present
    if first.statistics is None or second.statistics is None or not shared.any():
        return None
    ours, theirs, total = first.statistics[shared], second.statistics[shared], first.total
    sums = ours.sum(0, keepdims=True), theirs.sum(0, keepdims=True)
    seen = float((total(sums[0]) - total(sums[1]))[0])
    if len(ours) < FEWEST_ITEMS:
        return Difference(seen, len(ours))
    left, right = np.split(_resampled(np.concatenate([ours, theirs], 1)), 2, 1)
    generator = np.random.default_rng(0)
    moved = np.concatenate(
        [
            generator.integers(2, size=(rounds, len(ours))) @ (theirs - ours)
            for rounds in _chunks(_SHUFFLES, len(ours))
        ]
    )
    as_large = np.abs(total(sums[0] + moved) - total(sums[1] - moved)) >= abs(seen) - 1e-9
    return Difference(
        seen, len(ours), _middle(total(left) - total(right)), (1 + int(as_large.sum())) / (1 + _SHUFFLES)
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """The Holm–Bonferroni correction of p-values for several tests."""
    adjusted, floor = list(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values, kind="stable")):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
