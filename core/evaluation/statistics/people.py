"""People's ratings in the form of a metric, so that they stand in the same table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from core.evaluation.comparison import Comparison, Criterion, Rating, Unit
from core.evaluation.metrics.definitions import Measure, Measured, Metric, Values


@dataclass(frozen=True, eq=False)
class Preferred(Measured):
    """From judgements of A against B. A system's score is its win rate against all the others."""

    shares: Mapping[tuple[str, str], Values] = field(
        default_factory=dict
    )  # of each item's votes, for the first

    def head_to_head(self, system: str, other: str) -> Measure:
        unjudged = np.full(len(self.by_system[system].each), np.nan)
        return Measure.mean_of(self.shares.get((system, other), unjudged))


def by_unit(ratings: Iterable[Rating], criterion: str) -> dict[Unit, dict[str, float]]:
    """Each rater's value for each unit."""
    values = defaultdict[Unit, dict[str, float]](dict)
    for rating in ratings:
        if rating.criterion == criterion:
            values[rating.unit][rating.rater] = rating.value
    return dict(values)


def measure_ratings(comparison: Comparison, criterion: Criterion, ratings: Sequence[Rating]) -> Measured:
    count = len(comparison.items)
    means = defaultdict[tuple[str, str], Values](lambda: np.full(count, np.nan))
    for unit, values in by_unit(ratings, criterion.name).items():
        means[unit.system, unit.against][unit.item] = fmean(values.values())
    key, title = f"people:{criterion.name}", f"{criterion.name} (people)"
    if criterion.kind == "scale":
        about = f"The mean rating, from {criterion.lowest:g} to {criterion.highest:g}."
        measures = {system: Measure.mean_of(means[system, ""]) for system in comparison.outputs}
        return Measured(Metric(key, title, about, 2), measures)
    shares = dict(means) | {(second, first): 1 - values for (first, second), values in means.items()}
    measures = {}
    for system in comparison.outputs:
        own = np.array([values for (first, _), values in shares.items() if first == system]).reshape(
            -1, count
        )
        statistics = np.stack([np.nansum(own, 0), (~np.isnan(own)).sum(0)], 1)
        statistics[statistics[:, 1] == 0] = np.nan
        measures[system] = Measure.of(statistics)
    about = "The share of comparisons that the system won. A tie is half a win."
    return Preferred(Metric(key, title, about), measures, shares=shares)
