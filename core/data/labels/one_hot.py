"""Tables with a column of 0 and 1 for each label."""

from collections.abc import Sequence
from dataclasses import replace

from core.data.files.cells import cell_of
from core.data.files.table import Row, Table

SET_COLUMN = "the column that is set"
_ONES = ("1", "1.0", "true", "yes")


def flag_labels(table: Table, flags: Sequence[int]) -> dict[int, str]:
    """The label of each column."""
    outer = {table.names[at].rpartition(".")[0] for at in flags}  # as in spaCy's `cats.good`
    shared = outer.pop() if len(outer) == 1 else ""
    return {at: table.names[at].removeprefix(f"{shared}.") for at in flags}


def is_set(cell: str) -> bool:
    return cell.casefold() in _ONES


def with_label_column(table: Table, flags: Sequence[int]) -> Table:
    """One more column lists the labels that are set in each row."""
    labels = flag_labels(table, flags)
    rows = [
        Row(row.line, [*row.cells, cell_of([name for at, name in labels.items() if is_set(row.cells[at])])])
        for row in table.rows
    ]
    names = (*table.names, SET_COLUMN)
    return replace(table, names=names, rows=rows, answers=(len(table.names),), flags=tuple(flags))
