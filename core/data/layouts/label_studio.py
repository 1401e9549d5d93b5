"""Label Studio's exports, as a row for each task and a column for each thing that annotators gave."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from core.data.files.cells import Unlabelled, cell_of, structure_of
from core.data.files.table import Row, Table
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import counted, distinct_names

_CONFLICT = "whose annotations conflict"
_FLAT_BOOKKEEPING = ("id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement")


def has_tasks(table: Table) -> bool:
    return bool(table.named(("annotations", "completions"))) and any(
        name.startswith("data.") for name in table.names
    )


def has_annotation_rows(table: Table) -> bool:
    """JSON-MIN, CSV and TSV, which have a row for each annotation."""
    return len(table.named(("id", "annotator", "annotationid"))) == 3


def from_tasks(table: Table, labelled: bool) -> Steps[Table]:
    own = frozenset(index for index, name in enumerate(table.names) if not name.startswith("data."))
    if not labelled:
        return replace(table, bookkeeping=own)
    column, cancelled = table.named(("annotations", "completions"), own)[0], 0
    tasks: list[list[dict[str, str]] | str] = []  # each one's annotations, or why it has none
    for row in table.rows:
        given = _objects(table, row, structure_of(row.cells[column]) or [])
        kept = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
        cancelled += len(given) - len(kept)
        kept = [each for each in kept if each.get("ground_truth")] or kept
        lack = "whose annotations were all cancelled" if given else "with no annotation"
        tasks.append([_results(table, row, each) for each in kept] or lack)
    fields = list(
        dict.fromkeys(name for task in tasks if isinstance(task, list) for each in task for name in each)
    )
    if not fields:
        raise ClozelabError(
            f"{table.name} is from Label Studio, but no task in it has been annotated. Predictions and "
            "cancelled annotations do not count."
        )
    if cancelled:
        yield Notice(f"{table.name}: left out {counted(cancelled, 'cancelled annotation')}.")
    rows = []
    for row, task in zip(table.rows, tasks, strict=True):
        if isinstance(task, str):
            added: list[str] = [Unlabelled.because(task)] * len(fields)
        else:
            added = [_agreed([each.get(name, "") for each in task]) for name in fields]
        rows.append(Row(row.line, row.cells + added))
    names = tuple(distinct_names([*table.names, *fields]))
    return replace(
        table, names=names, rows=rows, answers=tuple(range(len(table.names), len(names))), bookkeeping=own
    )


def from_annotation_rows(table: Table, labelled: bool) -> Steps[Table]:
    yield from ()
    own = table.named(_FLAT_BOOKKEEPING)
    table = replace(table, bookkeeping=frozenset(own))
    if not labelled:
        return table
    task, annotation = table.named(("id", "annotationid"))
    by_task = defaultdict[str | int, list[Row]](list)
    for row in table.rows:
        by_task[row.cells[task] or row.line].append(row)
    rows = []
    for group in by_task.values():
        cells = [_agreed(column) for column in zip(*(row.cells for row in group), strict=True)]
        if not group[0].cells[annotation]:
            cells = [cell or Unlabelled.because("with no annotation") for cell in cells]
        rows.append(Row(group[0].line, cells))
    return replace(table, rows=rows)


def _objects(table: Table, row: Row, value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise table.fault(
            row.line, "its annotations are not in Label Studio's form. Export the project as JSON."
        )
    return value


def _results(table: Table, row: Row, annotation: dict[str, Any]) -> dict[str, str]:
    """A cell for each control that the annotator used."""
    by_control = defaultdict[str, list[Any]](list)
    for result in _objects(table, row, annotation.get("result") or []):
        value = result.get("value")
        if isinstance(value, dict):  # a relation between two spans has none
            written = value.get("text") if "start" not in value else None
            by_control[str(result.get("from_name") or "label")] += (
                written if isinstance(written, list) else [value]
            )
    return {name: _as_cell(values) for name, values in by_control.items()}


def _as_cell(values: list[Any]) -> str:
    (value,) = values if len(values) == 1 else [None]
    if isinstance(value, dict) and "start" not in value:
        value = value.get("choices", value.get("rating", value.get("number")))
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
    elif not isinstance(value, str):
        value = None
    return cell_of(values if value is None else value)


def _agreed(cells: Sequence[str]) -> str:
    """What every annotator gave. The order of spans and of choices makes no difference."""
    if len(cells) == 1:
        return cells[0]
    first = _items(cells[0])
    return cells[0] if all(_items(cell) == first for cell in cells[1:]) else Unlabelled.because(_CONFLICT)


def _items(cell: str) -> Counter[str]:
    value = structure_of(cell)
    return Counter(
        json.dumps(each, sort_keys=True) for each in (value if isinstance(value, list) else [cell])
    )
