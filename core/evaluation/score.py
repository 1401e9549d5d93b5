"""The operation that scores generated text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, TypeAlias

from core.data.options import Encoding
from core.evaluation.line_files import from_line_files
from core.evaluation.metrics.definitions import DEFAULT_JUDGES, DIVERSITY, METRICS, OVERLAP, Judges, Measured
from core.evaluation.requests import MeasureRequest
from core.evaluation.statistics.standings import Standings, StandingsRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, all_of, last_of
from core.jobs.mentions import flag
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Result
from core.jobs.tables import Rows
from core.jobs.wording import finite

_REFERENCE_FREE = {*DIVERSITY, "perplexity"}
_BY_SPELLING = {key.lower().replace("_", ""): key for key in METRICS}


def _metric_keys(names: Sequence[str]) -> tuple[str, ...]:
    keys = tuple(_BY_SPELLING.get(name.lower().replace("_", "").replace("-", ""), name) for name in names)
    if unknown := set(keys) - METRICS.keys():
        raise ClozelabError(f"There is no metric “{min(unknown)}”. Choose from: {', '.join(METRICS)}.")
    return keys


Metrics: TypeAlias = Annotated[
    tuple[str, ...],
    Option(f"Besides BLEU, chrF and ROUGE: {', '.join(METRICS)}.", flag="metric", parse=_metric_keys),
]


@dataclass(frozen=True)
class System:
    system: str
    metrics: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]


@dataclass(frozen=True)
class PairedTest:
    metric: str
    first: str
    second: str
    difference: float
    interval: tuple[float, float] | None
    p: float | None
    win_rate: float | None


@dataclass(frozen=True, eq=False)
class TextsScored(Result):
    standings: Standings
    items: int
    json_keys = "metrics items signatures systems tests"

    @property
    def metrics(self) -> dict[str, float | None]:
        """Of the first system."""
        return self.systems[0].metrics

    @property
    def signatures(self) -> dict[str, str]:
        return {each.metric.key: each.signature for each in self.standings.measured if each.signature}

    @property
    def systems(self) -> list[System]:
        return [
            System(
                system,
                {each.metric.key: finite(each.by_system[system].value) for each in self.standings.measured},
                {key: own[system] for key, own in self.standings.intervals.items()},
            )
            for system in self.standings.chosen.by_system
        ]

    @property
    def tests(self) -> list[PairedTest]:
        return [
            PairedTest(
                self.standings.chosen.metric.key,
                pair.first,
                pair.second,
                gap.value,
                gap.interval,
                gap.p,
                pair.win_rate,
            )
            for pair in self.standings.pairs
            for gap in [pair.difference]
        ]

    @property
    def rows(self) -> Rows:
        return [{"system": each.system, **each.metrics} for each in self.systems]


@dataclass(frozen=True)
class ScoreTextsRequest(Operation):
    """Score generated text against references."""

    result, ignored_flags = TextsScored, ("seed",)
    outputs: Annotated[
        tuple[Path, ...],
        Option("One text a line, and a file for each system.", role="lines", shares_flag=True),
    ]
    references: Annotated[
        tuple[Path, ...],
        Option("One text a line, and a file for each reference.", role="lines", shares_flag=True),
    ] = ()
    inputs: Annotated[Path | None, Option("Perplexity reads each before its output.", role="lines")] = None
    encoding: Encoding = None
    metrics: Metrics = ()
    judges: Annotated[Judges, Group()] = field(default_factory=Judges)

    def run(self) -> Job:
        comparison = yield from from_line_files(self.outputs, self.references, self.inputs, self.encoding)
        metrics = [*self.metrics, *(each for each in DEFAULT_JUDGES if getattr(self.judges, each))]
        if (
            not any(item.references for item in comparison.items)
            and not set(metrics or ["bleu"]) <= _REFERENCE_FREE
        ):
            raise ClozelabError(
                f"There are no references. Give {flag('references')} with text in them, or ask only for "
                "distinct1, distinct2, self_bleu or perplexity."
            )
        judges = yield from replace(self.judges, given_input=self.inputs is not None).ready_for(metrics)
        request = MeasureRequest(comparison, judges, diversity=bool(set(metrics) & set(DIVERSITY)))
        measured = yield from all_of(request.run(), Measured)
        wanted = tuple(each for each in measured if each.metric.key in (*OVERLAP, *metrics))
        standings = yield from last_of(StandingsRequest(wanted, next(iter(metrics), "")).run(), Standings)
        yield TextsScored(standings, len(comparison.items))
