"""Score generated text against references."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from app.commands.console import Console, Report, table
from app.commands.judges import add_judge_options, judges_of
from app.commands.options import add_encoding_option, check_files
from core.evaluation.line_files import from_line_files
from core.evaluation.metrics.definitions import DIVERSITY, OVERLAP, Measured
from core.evaluation.requests import MeasureRequest
from core.evaluation.statistics.standings import Standings, StandingsRequest
from core.jobs.errors import ClozelabError

_REFERENCE_FREE = {*DIVERSITY, "perplexity"}


def configure(parser: ArgumentParser) -> None:
    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "metavar": "FILE"}
    parser.add_argument("--outputs", required=True, help="one text a line; one file for each system", **files)
    parser.add_argument(
        "--references", default=[], help="one text a line; one file for each reference", **files
    )
    parser.add_argument("--inputs", type=Path, metavar="FILE", help="perplexity reads each before its output")
    add_encoding_option(parser)
    add_judge_options(parser)


def run(arguments: Namespace, console: Console) -> Report:
    check_files(*arguments.outputs, *arguments.references)
    comparison = console.value(
        from_line_files(arguments.outputs, arguments.references, arguments.inputs, arguments.encoding)
    )
    if (
        not any(item.references for item in comparison.items)
        and not set(arguments.metric or ["bleu"]) <= _REFERENCE_FREE
    ):
        raise ClozelabError(
            "There are no references. Give --references with text in them, or ask only for distinct1, "
            "distinct2, self_bleu or perplexity."
        )
    judges = judges_of(arguments, console, given_input=arguments.inputs is not None)
    request = MeasureRequest(comparison, judges, diversity=bool(set(arguments.metric) & set(DIVERSITY)))
    measured = [
        each
        for each in console.results(request.run(), Measured)
        if each.metric.key in (*OVERLAP, *arguments.metric)
    ]
    standings = console.result(
        StandingsRequest(tuple(measured), next(iter(arguments.metric), "")).run(), Standings
    )
    systems = [
        {
            "system": system,
            "metrics": {each.metric.key: _number(each.by_system[system].value) for each in measured},
            "intervals": {key: own[system] for key, own in standings.intervals.items()},
        }
        for system in comparison.outputs
    ]
    tests = [
        {
            "metric": standings.chosen.metric.key,
            "first": duel.first,
            "second": duel.second,
            "difference": duel.difference.value,
            "interval": duel.difference.interval,
            "p": duel.difference.p,
            "win_rate": duel.win_rate,
        }
        for duel in standings.duels
    ]
    signatures = {each.metric.key: each.signature for each in measured if each.signature}
    fields = {"metrics": systems[0]["metrics"], "items": len(comparison.items), "signatures": signatures}
    return Report(fields | {"systems": systems, "tests": tests}, _text(standings))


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
