"""Finds where a table begins among a file's rows, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from core.data.files.cells import is_number
from core.data.files.profiles import Profile
from core.data.files.table import Row, Table, check_size, plain_name
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import counted, distinct_names, listed

TITLE_ROWS = 10


def with_header(
    table: Table, width: int, known_names: Collection[str], header: bool | None, *, lenient: bool = False
) -> Steps[Table]:
    """`table` has the file's rows as they come, most of them with `width` cells, and no names yet."""
    if not table.rows:
        raise ClozelabError(f"{table.name} is empty.")
    start = _first_table_row(table.rows, known_names, width)
    if start:
        yield Notice(f"{table.name}: skipped {counted(start, table.unit)} above the table.")
    first, rest = table.rows[start], table.rows[start + 1 :]
    if header is None:
        known = names_known(first, known_names)
        header = known > 1 or (known > 0 and not _recurs(first, rest))
        if not header and _stands_out(first, rest):
            header = True
            yield Notice(
                f"{table.name}: {table.places([first.line])} was taken as the header "
                f"({listed(first.cells)}).",
                False,
            )
    if header:
        width = len(first.cells)
        if repeats := [row.line for row in rest if row.cells == first.cells]:
            yield Notice(f"{table.name}: skipped the header where it is repeated ({table.places(repeats)}).")
        rest = [row for row in rest if row.cells != first.cells]
    check_size(table.path, len(rest), width)
    rest = rest if header else [first, *rest]
    if lenient and 0 < len(long := [row.line for row in rest if any(row.cells[width:])]) <= len(rest) / 2:
        yield Notice(
            f"{table.name}: skipped {counted(len(long), 'row')} with more than {width} cells "
            f"({table.places(long)}). If a text contains the separator, put it in double quotes."
        )
        rest = [row for row in rest if not any(row.cells[width:])]
    body = [row if len(row.cells) == width else _fitted(table, row, width) for row in rest]
    if not body:
        raise ClozelabError(f"{table.name} has a header but no rows.")
    given = first.cells if header else [""] * width
    names = distinct_names(str(name) or f"column {number}" for number, name in enumerate(given, 1))
    return replace(table, names=tuple(names), rows=body, has_header=header)


def names_known(row: Row, known_names: Collection[str]) -> int:
    return sum(plain_name(cell) in known_names for cell in row.cells)


def _first_table_row(rows: Sequence[Row], known_names: Collection[str], width: int) -> int:
    top = rows[:TITLE_ROWS]
    named = next((index for index, row in enumerate(top) if names_known(row, known_names) >= 2), None)
    if named is not None:
        return named
    # A row that is too long is no title: it stays, so that it is reported.
    full = (
        index for index, row in enumerate(top) if len(row.cells) >= width and sum(map(bool, row.cells)) > 1
    )
    start = next(full, 0)
    # Captions over groups of columns leave gaps, and have the columns' own names below them.
    upper, lower = rows[start], rows[start + 1 : start + 2]
    is_caption = (
        lower
        and not all(upper.cells)
        and all(lower[0].cells)
        and not _recurs(upper, rows[start + 1 :])
        and _stands_out(lower[0], rows[start + 2 :])
    )
    return start + bool(is_caption)


def _recurs(first: Row, rest: Sequence[Row]) -> bool:
    """Whether a cell of the first row comes again in its column, as a label does and a name does not."""
    return any(
        cell and cell == other
        for row in rest
        if row.cells != first.cells
        for cell, other in zip(first.cells, row.cells, strict=False)
    )


def _stands_out(first: Row, rest: Sequence[Row]) -> bool:
    """Whether the first row is unlike the others: words above numbers, or short one-offs above categories."""
    columns = zip(first.cells, *(row.cells for row in rest[:200]), strict=False)
    above_sentences = [
        len(below) > 2 and top.isalpha() and all(len(cell.split()) > 2 for cell in below)
        for top, *below in columns
    ]
    if sum(above_sentences) > 1:
        return True
    if _recurs(first, rest):
        return False
    if any(above_sentences) and not any(" " in cell or is_number(cell) for cell in first.cells):
        return True
    lengths = [len(cell.split()) for row in rest[:200] for cell in row.cells]
    if (
        lengths
        and all(cell.isalpha() for cell in first.cells)
        and sum(length > 2 for length in lengths) > 0.9 * len(lengths)
    ):
        return True  # single words above sentences
    brief = all(len(cell.split()) <= 3 and not is_number(cell) for cell in first.cells)
    for index, cell in enumerate(first.cells):
        below = Counter(
            row.cells[index].casefold() for row in rest if index < len(row.cells) and row.cells[index]
        )
        if not below or not cell or cell.casefold() in below:
            continue
        if not is_number(cell) and all(map(is_number, below)):
            return True
        if not any(map(str.isdigit, cell)) and Profile(list(below), len(below)).holds_dates:
            return True
        if brief and len(below) <= below.total() / 2:
            return True
    return False


def _fitted(table: Table, row: Row, width: int) -> Row:
    if any(row.cells[width:]):
        advice = " If a text contains the separator, put it in double quotes." * bool(table.separator)
        raise table.fault(row.line, f"{len(row.cells)} cells where the table has {width}.{advice}")
    return Row(row.line, (row.cells + [""] * width)[:width])
