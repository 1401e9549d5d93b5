"""Scoring generated text."""

import math
from dataclasses import dataclass
from typing import Unpack

from clozelab._judges import JudgeOptions, judges_of, metrics_of
from clozelab._options import (
    File,
    Files,
    check_options,
    existing,
    path_of,
)
from clozelab._result import Result, table
from clozelab._running import Runner, explained
from core.data.options import check_encoding
from core.evaluation.line_files import from_line_files
from core.evaluation.metrics.definitions import DIVERSITY, OVERLAP, Measured
from core.evaluation.requests import MeasureRequest
from core.evaluation.statistics.standings import Standings, StandingsRequest
from core.jobs.errors import ClozelabError

_REFERENCE_FREE = {*DIVERSITY, "perplexity"}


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


@dataclass(frozen=True, kw_only=True, repr=False)
class Scores(Result):
    metrics: dict[str, float | None]  # of the first system
    items: int
    signatures: dict[str, str]
    systems: list[System]
    tests: list[PairedTest]


@explained
def score(
    *,
    outputs: Files,
    references: Files = (),
    inputs: File | None = None,
    encoding: str | None = None,
    **options: Unpack[JudgeOptions],
) -> Scores:
    """Score generated text against references."""
    check_options(options, JudgeOptions)
    check_encoding(encoding)
    runner, metrics = Runner(), metrics_of(options)
    if not existing(outputs):
        raise ClozelabError("There are no outputs. Give a file for each system.")
    comparison = runner.value(
        from_line_files(
            existing(outputs), existing(references), None if inputs is None else path_of(inputs), encoding
        )
    )
    if (
        not any(item.references for item in comparison.items)
        and not set(metrics or ["bleu"]) <= _REFERENCE_FREE
    ):
        raise ClozelabError(
            "There are no references. Give --references with text in them, or ask only for distinct1, "
            "distinct2, self_bleu or perplexity."
        )
    judges = judges_of(options, runner, given_input=inputs is not None)
    request = MeasureRequest(comparison, judges, diversity=bool(set(metrics) & set(DIVERSITY)))
    measured = [
        each for each in runner.every(request.run(), Measured) if each.metric.key in (*OVERLAP, *metrics)
    ]
    standings = runner.last(StandingsRequest(tuple(measured), next(iter(metrics), "")).run(), Standings)
    systems = [
        System(
            system,
            {each.metric.key: _number(each.by_system[system].value) for each in measured},
            {key: own[system] for key, own in standings.intervals.items()},
        )
        for system in comparison.outputs
    ]
    tests = [
        PairedTest(
            standings.chosen.metric.key,
            duel.first,
            duel.second,
            duel.difference.value,
            duel.difference.interval,
            duel.difference.p,
            duel.win_rate,
        )
        for duel in standings.duels
    ]
    return runner.finished(
        Scores(
            metrics=systems[0].metrics,
            items=len(comparison.items),
            signatures={each.metric.key: each.signature for each in measured if each.signature},
            systems=systems,
            tests=tests,
            rows=[{"system": each.system, **each.metrics} for each in systems],
            _text=_text(standings),
        )
    )


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


def _text(standings: Standings) -> str:
    systems = list(standings.chosen.by_system)
    rows = [["", *systems, ""]]
    for each in standings.measured:
        cells = []
        for system in systems:
            bounds = standings.intervals[each.metric.key][system]
            ends = f" ({' to '.join(map(each.metric.text, bounds))})" if bounds else ""
            cells.append(each.metric.text(each.by_system[system].value) + ends)
        rows.append([each.metric.title, *cells, each.signature])
    return table(rows) + f"\n\n{standings.verdict}" * (len(systems) > 1)
