"""One model's scores on a test set, as far as they have come, and what they add up to."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.data.probe_sets.items import ProbeSet, SetKind
from core.jobs.events import Notice
from core.jobs.wording import counted, listed
from core.probing.sets.results import Estimate, ItemScore
from core.probing.sets.statistics import Values, accuracy, mcnemar, mean


def bits(log_probability: float) -> float:
    """Surprisal."""
    return 0.0 - log_probability / math.log(2)


def margin(kind: SetKind, score: ItemScore) -> float:
    """In nats, and higher is better: a pair's difference, an answer's log-probability, or a word's mean."""
    if score.problem:
        return math.nan
    first, *others = score.log_probabilities
    return first / len(score.words[0].texts) if kind is SetKind.SENTENCES else first - sum(others)


def is_right(kind: SetKind, score: ItemScore) -> float:
    """1, 0, or NaN for an item that is neither. A tie is wrong."""
    if kind is SetKind.PAIRS and not score.problem:
        return float(margin(kind, score) > 0)
    return math.nan if score.rank is None else float(score.rank == 1)


class PairedTest(NamedTuple):
    items: int  # that both have scored
    only_first: int  # right
    only_second: int
    p: float


class Tally:
    def __init__(self, name: str, probe_set: ProbeSet) -> None:
        self.name, self.probe_set = name, probe_set
        self.scores: dict[int, ItemScore] = {}  # by the item's place
        self.margins, self.right, self.ranks = np.full((3, len(probe_set.items)), np.nan)
        self._groups = {name: np.array(places) for name, places in probe_set.groups.items()}
        self._remarks: dict[str, list[int]] = {}
        self._in_windows = 0

    def add(self, places: Iterable[int], scores: Iterable[ItemScore]) -> None:
        kind = self.probe_set.kind
        for place, score in zip(places, scores, strict=True):
            if place not in self.scores:
                self.margins[place], self.right[place] = margin(kind, score), is_right(kind, score)
                self.ranks[place], self.scores[place] = score.rank or np.nan, score
                self._in_windows += score.in_windows
                if score.problem or score.has_unknown:
                    self._remarks.setdefault(score.problem, []).append(place)

    @property
    def is_whole(self) -> bool:
        return len(self.scores) == len(self.probe_set.items)

    @property
    def ties(self) -> int:
        return int((self.margins == 0).sum()) if self.probe_set.kind is SetKind.PAIRS else 0

    @property
    def longer_answers(self) -> Values:
        """The log-probabilities of the cloze items whose answers all have several pieces, and so no rank."""
        return _known(
            self.margins[np.isnan(self.ranks)] if self.probe_set.kind is SetKind.CLOZE else np.zeros(0)
        )

    def estimate(self, group: str | None = None) -> Estimate:
        places = slice(None) if group is None else self._groups[group]
        if self.probe_set.kind is SetKind.SENTENCES:
            return mean(_known(self.margins[places]) / -math.log(2))
        return accuracy(_known(self.right[places]))

    def ranking(self, group: str | None = None) -> tuple[float, float]:
        """Of cloze items: precision at 10, and the mean reciprocal rank."""
        ranks = _known(self.ranks if group is None else self.ranks[self._groups[group]])
        return mean((ranks <= 10).astype(np.float64)).value, mean(1 / ranks).value

    def against(self, other: "Tally") -> PairedTest:
        differences = _known(self.right - other.right)
        only_first, only_second = int((differences > 0).sum()), int((differences < 0).sum())
        return PairedTest(len(differences), only_first, only_second, mcnemar(only_first, only_second))

    def notices(self) -> Iterator[Notice]:
        items, noun = self.probe_set.items, self.probe_set.kind.noun
        for problem, places in self._remarks.items():
            where = listed((f"{items[place].file} line {items[place].line}" for place in sorted(places)), 4)
            count = counted(len(places), noun)
            yield Notice(
                f"{self.name} has not scored {count} {problem} ({where})."
                if problem
                else f"In {count}, {self.name} reads a word as the unknown token ({where})."
            )
        if self._in_windows:
            count = counted(self._in_windows, "item")
            yield Notice(
                f"{self.name} has read {count} longer than its context in overlapping windows.", False
            )


def worst_first(tallies: Sequence[Tally]) -> Sequence[int]:
    """The places of the items that are scored: those that most models get wrong, then by the mean margin."""
    margins, right = (np.stack([getattr(each, name) for each in tallies]) for name in ("margins", "right"))
    counts = np.isfinite(margins).sum(0)
    order = np.lexsort((np.nansum(margins, 0) / np.maximum(counts, 1), -(right == 0).sum(0)))
    places: list[int] = order[counts[order] > 0].tolist()
    return places


def _known(values: Values) -> Values:
    return values[np.isfinite(values)]
