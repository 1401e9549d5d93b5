"""How far an accuracy can be trusted, and whether two models differ."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.probing.sets.results import Estimate

Values: TypeAlias = NDArray[np.float64]
_Z = 1.959964  # 95% of a normal distribution lies within this many deviations
_FEWEST_FOR_A_MEAN = 10


def accuracy(right: Values) -> Estimate:
    """The mean of ones and zeros, with Wilson's interval, which is sound for few items and near 100%."""
    count = len(right)
    if not count:
        return Estimate(0, math.nan, math.nan, math.nan)
    share, weight = float(right.mean()), _Z**2 / count
    middle = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Estimate(count, share, min(share, max(0.0, middle - reach)), max(share, min(1.0, middle + reach)))


def mean(values: Values) -> Estimate:
    count, middle = len(values), float(values.mean()) if len(values) else math.nan
    reach = _Z * float(values.std(ddof=1)) / math.sqrt(count) if count >= _FEWEST_FOR_A_MEAN else math.nan
    return Estimate(count, middle, middle - reach, middle + reach)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p-value. If two models were as good, an item that only one gets right would be
    either's by the toss of a coin."""
    count, heads = only_first + only_second, np.arange(min(only_first, only_second))
    log_ways = np.concatenate([[0.0], np.log((count - heads) / (heads + 1)).cumsum()])
    return min(1.0, 2 * float(np.exp(log_ways - count * math.log(2)).sum()))
