"""How far raters agree with each other, and metrics with them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, pstdev
from typing import NamedTuple

import numpy as np

from core.evaluation.comparison import Criterion, Ratings, Unit
from core.evaluation.metrics.definitions import Measured, Metric, Values
from core.evaluation.statistics.people import by_unit
from core.evaluation.statistics.resampling import FEWEST_ITEMS, Interval
from core.jobs.events import Event, Job, Progress
from core.jobs.requests import Request
from core.jobs.wording import counted


def alpha(units: Iterable[Iterable[float]], *, ordinal: bool) -> float | None:
    """Krippendorff's 1 - disagreement within units / disagreement among all values. None if there is none.

    The ordinal distance between two values is the interval distance between their mean ranks.
    """
    paired = [values for values in map(list, units) if len(values) > 1]
    values = np.array([value for own in paired for value in own], float)
    if len(set(values)) < 2:
        return None
    if ordinal:
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        values = (counts.cumsum() - counts / 2)[which]
    sizes = np.array(list(map(len, paired)))
    owners = np.repeat(np.arange(len(paired)), sizes)
    squares = np.bincount(owners, (values - (np.bincount(owners, values) / sizes)[owners]) ** 2)
    return float(1 - (sizes * squares / (sizes - 1)).sum() / len(values) / values.var(ddof=1))


class Correlation(NamedTuple):
    metric: Metric
    scores: Values  # of each rated unit; for two outputs, the first's less the second's
    items: int
    spearman: float | None = None
    pearson: float | None = None
    interval: Interval | None = None  # of Spearman's


def _correlation(measured: Measured, units: Sequence[Unit], means: Values) -> Correlation:
    from scipy import stats

    def score(system: str, item: int) -> float:
        return float(measured.by_system[system].each[item]) if system else 0.0

    scores = np.array([score(unit.system, unit.item) - score(unit.against, unit.item) for unit in units])
    ours, theirs = scores[~np.isnan(scores)], means[~np.isnan(scores)]
    if len(ours) < FEWEST_ITEMS or min(np.ptp(ours), np.ptp(theirs)) < 1e-9:
        return Correlation(measured.metric, scores, len(ours))
    rho = float(stats.spearmanr(ours, theirs)[0])
    # Fisher's z, with Bonett and Wright's standard error for ranks
    centre, reach = math.atanh(0.999999 * rho), 1.96 * math.sqrt((1 + rho**2 / 2) / (len(ours) - 3))
    bounds = Interval(math.tanh(centre - reach), math.tanh(centre + reach))
    return Correlation(
        measured.metric, scores, len(ours), rho, float(stats.pearsonr(ours, theirs)[0]), bounds
    )


@dataclass(frozen=True, eq=False)
class Agreement(Event):
    criterion: Criterion
    units: Sequence[Unit]  # the most disputed first
    values: Sequence[Mapping[str, float]]  # of each unit, by rater
    means: Values
    alphas: Mapping[str, float | None]  # "ordinal" and "interval"
    correlations: Sequence[Correlation]

    @property
    def raters(self) -> set[str]:
        return {rater for own in self.values for rater in own}

    @property
    def shared(self) -> int:
        """How many units have more than one rating."""
        return sum(len(own) > 1 for own in self.values)

    @property
    def caveat(self) -> str:
        if not self.shared:
            return "Nothing has been rated by two people, so agreement cannot be measured."
        if self.alphas["ordinal"] is None:
            return "The ratings that can be compared are all the same, so alpha has no value."
        if self.shared < FEWEST_ITEMS:
            return f"Too little data to trust alpha: {counted(self.shared, 'item')} with several ratings."
        return ""


@dataclass(frozen=True)
class AgreementRequest(Request):
    criterion: Criterion
    ratings: Ratings
    measured: tuple[Measured, ...] = ()

    def run(self) -> Job:
        yield Progress("Comparing ratings")
        rated = by_unit(self.ratings, self.criterion.name)
        spread = cache(pstdev)  # it is exact, so that equal spreads tie, and slow
        units = sorted(rated, key=lambda unit: (-spread(tuple(rated[unit].values())), unit))
        values = [rated[unit] for unit in units]
        means = np.array([fmean(own.values()) for own in values])
        alphas = {
            level: alpha((own.values() for own in values), ordinal=level == "ordinal")
            for level in ("ordinal", "interval")
        }
        correlations = [_correlation(each, units, means) for each in self.measured if each.metric.direction]
        yield Agreement(
            self.criterion, units, values, means, alphas, [each for each in correlations if each.items]
        )
