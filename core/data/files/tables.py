"""A file as a table: its column names, and the rows below them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.data.files.delimited import Row, lone_cells, split_rows
from core.data.files.records import PARQUET, SPREADSHEETS, is_json, json_rows, parquet_rows, sheet_rows
from core.data.files.text import decode_text, read_bytes
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Steps
from core.jobs.wording import counted, listed

_TITLE_ROWS = 10
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Table:
    path: Path
    names: tuple[str, ...]
    rows: Sequence[Row]  # each has a cell for every name
    has_header: bool

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def find(self, wanted: str) -> int:
        """A column by its name, or by its number from 1."""
        for matches in (lambda name: name == wanted, lambda name: plain_name(name) == plain_name(wanted)):
            found = [index for index, name in enumerate(self.names) if matches(name)]
            if found:
                return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise ClozelabError(f"{self.path.name} has no column “{wanted}”. It has: {listed(self.names, 20)}.")


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def is_table_name(path: Path) -> bool:
    return bool(
        {".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".xls", ".ods", ".parquet"}
        & {each.lower() for each in path.suffixes}
    )


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def read_table(
    path: Path, known_names: Collection[str], header: bool | None = None, *, one_column: bool = False
) -> Steps[Table]:
    """`known_names` help to recognise the header; `header` settles whether there is one."""
    data = read_bytes(path)
    if data.startswith(PARQUET):
        return Table(path, *parquet_rows(path, data), has_header=True)
    if data.startswith(SPREADSHEETS):
        rows = yield from sheet_rows(path, data)
        width = max((len(row.cells) for row in rows), default=0)
    else:
        text = yield from decode_text(path, data, "CSV, TSV, XLSX or JSON")
        if is_json(text):
            return Table(path, *json_rows(path, text), has_header=True)
        rows, width = split_rows(text)
        if one_column and rows and _has_one_column(path, text, rows, known_names):
            rows, width = lone_cells(text, quoted=is_table_name(path)), 1
        yield from _report_swallowed(path, rows)
    if not rows:
        raise ClozelabError(f"{path.name} is empty.")
    if width == 1 and not one_column:
        raise ClozelabError(
            f"{path.name} has only one column. Separate the columns with tabs, commas or semicolons."
        )
    start = _first_table_row(rows, known_names, width)
    if start:
        yield Notice(f"{path.name}: skipped {counted(start, 'line')} above the table.")
    first, rest = rows[start], rows[start + 1 :]
    if header is None:
        known = _names_known(first, known_names)
        header = known > 1 or (known > 0 and not _recurs(first, rest))
        if not header and _stands_out(first, rest):
            header = True
            yield Notice(
                f"{path.name}: line {first.line} was taken as the header ({listed(first.cells)}).", False
            )
    if header:
        width = len(first.cells)
        repeats = [row.line for row in rest if row.cells == first.cells]
        if repeats:
            yield Notice(f"{path.name}: skipped the header where it is repeated (line {listed(repeats)}).")
        rest = [row for row in rest if row.cells != first.cells]
    body = [_fitted(path, row, width) for row in (rest if header else [first, *rest])]
    if not body:
        raise ClozelabError(f"{path.name} has a header but no rows.")
    return Table(path, _names(first.cells if header else [""] * width), body, header)


def _has_one_column(path: Path, text: str, rows: Sequence[Row], known_names: Collection[str]) -> bool:
    if "\t" not in text and not is_table_name(path) and not _names_known(rows[0], known_names):
        return True
    lone = [len(row.cells) == 1 for row in rows]
    return (lone[0] and _names_known(rows[0], known_names) > 0) or sum(lone) > len(rows) / 2


def _report_swallowed(path: Path, rows: Sequence[Row]) -> Job:
    """Two stray quotes make a valid cell of all the rows between them."""
    endings = {row.cells[-1] for row in rows if len(row.cells) > 1} - {""}
    first_lines = ((row.line, cell.partition("\n")[0]) for row in rows for cell in row.cells if "\n" in cell)
    suspects = [line for line, text in first_lines if re.split("[,;|\t]", text)[-1].strip() in endings]
    if suspects:
        yield Notice(
            f"{path.name}, line {listed(suspects)}: a quoted cell seems to hold several rows. Is "
            "a quote astray?"
        )


def _names_known(row: Row, known_names: Collection[str]) -> int:
    return sum(plain_name(cell) in known_names for cell in row.cells)


def _first_table_row(rows: Sequence[Row], known_names: Collection[str], width: int) -> int:
    top = rows[:_TITLE_ROWS]
    named = next((index for index, row in enumerate(top) if _names_known(row, known_names) >= 2), None)
    if named is not None:
        return named
    # A row that is too long is no title: it stays, so that it is reported.
    full = (
        index for index, row in enumerate(top) if len(row.cells) >= width and sum(map(bool, row.cells)) > 1
    )
    return next(full, 0)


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
    if _recurs(first, rest):
        return False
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
        if brief and len(below) <= below.total() / 2:
            return True
    return False


def _fitted(path: Path, row: Row, width: int) -> Row:
    if any(row.cells[width:]):
        raise ClozelabError(
            f"{path.name}, line {row.line}: {len(row.cells)} cells where the table has {width}. "
            "If a text contains the separator, put it in double quotes."
        )
    return row if len(row.cells) == width else Row(row.line, (row.cells + [""] * width)[:width])


def _names(cells: Sequence[str]) -> tuple[str, ...]:
    names: list[str] = []
    for number, cell in enumerate(cells, 1):
        names.append(f"{cell} ({number})" if cell in names else cell or f"column {number}")
    return tuple(names)
