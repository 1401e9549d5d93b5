"""The table of systems: intervals, paired tests, win rates, and what they come to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from core.evaluation.metrics.definitions import Measure, Measured
from core.evaluation.statistics.people import Preferred
from core.evaluation.statistics.resampling import (
    FEWEST_ITEMS,
    LEVEL,
    Difference,
    Interval,
    difference,
    holm,
    interval,
)
from core.jobs.events import Event, Job, Progress, Steps
from core.jobs.requests import Request
from core.jobs.wording import counted, listed

_intervals: WeakKeyDictionary[Measure, Interval | None] = WeakKeyDictionary()


class SystemPair(NamedTuple):
    first: str  # the one that is ahead
    second: str
    difference: Difference
    wins: int  # items
    ties: int
    losses: int

    @property
    def win_rate(self) -> float:
        return (self.wins + self.ties / 2) / self.difference.items

    @property
    def is_clear(self) -> bool:
        return self.difference.p is not None and self.difference.p < LEVEL


@dataclass(frozen=True)
class Standings(Event):
    measured: Sequence[Measured]
    intervals: Mapping[str, Mapping[str, Interval | None]]  # by metric and system
    chosen: Measured
    pairs: Sequence[SystemPair]
    verdict: str


@dataclass(frozen=True)
class StandingsRequest(Request):
    measured: tuple[Measured, ...]
    chosen: str = ""  # the metric to test; by default, the first

    def run(self) -> Job:
        intervals: dict[str, dict[str, Interval | None]] = {}
        for each in self.measured:
            for system, measure in each.by_system.items():
                if measure not in _intervals:
                    yield Progress("Resampling")
                    _intervals[measure] = interval(measure)
                intervals.setdefault(each.metric.key, {})[system] = _intervals[measure]
        chosen = next((each for each in self.measured if each.metric.key == self.chosen), self.measured[0])
        pairs = yield from _pairs(chosen)
        yield Standings(self.measured, intervals, chosen, pairs, _verdict(chosen, pairs))


def _pair(measured: Measured, first: str, second: str) -> tuple[Measure, Measure]:
    if isinstance(measured, Preferred):
        return measured.head_to_head(first, second), measured.head_to_head(second, first)
    return measured.by_system[first], measured.by_system[second]


def _ranked(measured: Measured) -> list[str]:
    scores = {name: measured.metric.direction * each.value for name, each in measured.by_system.items()}
    return sorted(
        (name for name, score in scores.items() if not np.isnan(score)), key=lambda name: -scores[name]
    )


def _pairs(measured: Measured) -> Steps[list[SystemPair]]:
    pairs, direction = [], measured.metric.direction
    for first, second in combinations(_ranked(measured), 2):
        yield Progress("Testing differences")
        ours, theirs = _pair(measured, first, second)
        found = difference(ours, theirs)
        if found and direction * found.value < 0:  # on the items that they share, the order may be another
            first, second, ours, theirs = second, first, theirs, ours
            found = difference(ours, theirs)
        if found:
            leads = direction * (ours.each - theirs.each)
            wins, losses = int((leads > 1e-9).sum()), int((leads < -1e-9).sum())
            pairs.append(SystemPair(first, second, found, wins, found.items - wins - losses, losses))
    adjusted = iter(holm([each.difference.p for each in pairs if each.difference.p is not None]))
    return [
        each
        if each.difference.p is None
        else each._replace(difference=each.difference._replace(p=next(adjusted)))
        for each in pairs
    ]


def _verdict(measured: Measured, pairs: Sequence[SystemPair]) -> str:
    title, ranked = measured.metric.title, _ranked(measured)
    if not measured.metric.direction:
        return f"{title} describes a system's outputs as a set, so it has no interval, no test and no winner."
    if len(ranked) < 2:
        which = "Only one system" if ranked else "No system"
        return f"{which} has a score for {title}, so there is nothing to compare."
    if all(each.difference.p is None for each in pairs):
        most = max((each.difference.items for each in pairs), default=0)
        shared = counted(most, "scored item")
        return f"Too little data: the systems share {shared}, and a test needs at least {FEWEST_ITEMS}."
    best, *others = ranked
    beaten = {each.second for each in pairs if each.first == best and each.is_clear}
    if close := [name for name in others if name not in beaten]:
        rivals = listed(close) if len(close) <= 3 else f"{len(close)} other systems"
        return f"By {title}, there is no clear difference between {best} and {rivals}."
    return (
        f"By {title}, {best} is clearly ahead of {others[0] if len(others) == 1 else 'every other system'}."
    )
