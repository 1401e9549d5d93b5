"""Scores and ratings as tables."""

import math
from collections.abc import Sequence
from pathlib import Path

from core.data.files.writing import check_table_target, write_table
from core.evaluation.comparison import PREFERENCES, Comparison, Criterion, Ratings, Unit
from core.evaluation.metrics.definitions import Measured
from core.evaluation.statistics.resampling import interval
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress
from core.jobs.requests import request_for
from core.jobs.wording import counted


def _write(path: Path, names: Sequence[str], rows: Sequence[Sequence[str | float]]) -> Job:
    check_table_target(path)
    write_table(
        path, names, ([("" if isinstance(x, float) and math.isnan(x) else x) for x in row] for row in rows)
    )
    yield Notice(f"Wrote {counted(len(rows), 'row')} to {path}.", warning=False)


def write_results(measured: Sequence[Measured], path: Path) -> Job:
    rows = list[Sequence[str | float]]()
    for each in measured:
        for system, measure in each.by_system.items():
            yield Progress("Resampling")
            rows.append(
                (system, each.metric.title, measure.value, *(interval(measure) or ("", "")), each.signature)
            )
    yield from _write(path, ("system", "metric", "value", "low", "high", "signature"), rows)


def write_scores(comparison: Comparison, measured: Sequence[Measured], path: Path) -> Job:
    """One row an output."""
    own = [each for each in measured if each.metric.direction]
    rows: list[Sequence[str | float]] = [
        (index + 1, item.input, system, text, *(float(each.by_system[system].each[index]) for each in own))
        for index, item in enumerate(comparison.items)
        for system, outputs in comparison.outputs.items()
        if (text := outputs[index]) is not None
    ]
    yield from _write(path, ("item", "input", "system", "output", *(each.metric.title for each in own)), rows)


def write_ratings(comparison: Comparison, criterion: Criterion, ratings: Ratings, path: Path) -> Job:
    """One row a rating, with the systems' names, in a form that can be imported."""
    is_pair, words = criterion.kind == "pair", {value: word for word, value in PREFERENCES.items()}
    most = max(len(item.references) for item in comparison.items)

    def texts(unit: Unit) -> list[str]:
        item = comparison.items[unit.item]
        named = [
            cell
            for name in filter(None, unit[1:])
            for cell in (name, comparison.outputs[name][unit.item] or "")
        ]
        return [item.input, *item.references, *[""] * (most - len(item.references)), *named]

    rows = [
        (each.unit.item + 1, *texts(each.unit), each.rater, words[each.value] if is_pair else each.value)
        for each in ratings
        if each.criterion == criterion.name
    ]
    if not rows:
        raise ClozelabError(f"Nothing has been rated for “{criterion.name}” yet.")
    outputs = ("system a", "output a", "system b", "output b") if is_pair else ("system", "output")
    references = (f"reference {number + 1}" for number in range(most))
    yield from _write(path, ("item", "input", *references, *outputs, "rater", criterion.name), rows)


WriteResultsRequest = request_for(write_results)
WriteScoresRequest = request_for(write_scores)
WriteRatingsRequest = request_for(write_ratings)
