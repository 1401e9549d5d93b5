"""Splits CSV and TSV text into rows: finds the separator, and copes with stray quotes."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

csv.field_size_limit(2**31 - 1)

_SEPARATORS = "\t;,|"  # when two fit equally well, the earlier is less likely to be punctuation
_SAMPLE_LINES = 400
_LONGEST_QUOTED_CELL = 200  # lines, in a file whose quoting is broken elsewhere


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(text: str) -> tuple[list[Row], int]:
    """The rows that are not empty, and the number of columns that most of them have."""
    lines = text.split("\n")
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0])  # Excel's hint
    if declared:
        lines[0] = ""
        separator = declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda each: _fit(_rows(lines[:_SAMPLE_LINES], each)))
    rows = _rows(lines, separator)
    return rows, _usual_width(rows)


def lone_cells(text: str, *, quoted: bool) -> list[Row]:
    """The rows of a table with one column, where commas and semicolons are only punctuation."""
    lines = text.split("\n")
    literal = _filled([Row(number, [line]) for number, line in enumerate(lines, 1)])
    return (_read_quoted(lines, "\x1f") if quoted else None) or literal


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _fit(rows: Sequence[Row]) -> float:
    """The share of rows that have the usual width, capped so that preference settles a near tie."""
    width = _usual_width(rows)
    share = sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0.0
    return min(share, 0.9)


def _filled(rows: Sequence[Row]) -> list[Row]:
    stripped = (Row(row.line, [cell.strip() for cell in row.cells]) for row in rows)
    return [row for row in stripped if any(row.cells)]


def _rows(lines: Sequence[str], separator: str) -> list[Row]:
    quoted = _read_quoted(lines, separator)
    if separator == "\t":
        # Most TSV has no quoting: two stray quotes must not swallow the rows between them.
        literal = _filled([Row(number, line.split("\t")) for number, line in enumerate(lines, 1)])
        width = _usual_width(literal)
        body = dropwhile(lambda row: len(row.cells) < width and row.cells[0][:1] != '"', literal)  # a title
        if all(len(row.cells) == width for row in body) and (quoted is None or len(quoted) != len(literal)):
            return literal
    return _read_leniently(lines, separator) if quoted is None else quoted


def _reader(lines: Sequence[str], separator: str) -> Any:
    return csv.reader(
        (line + "\n" for line in lines), delimiter=separator, strict=True, skipinitialspace=True
    )


def _read_quoted(lines: Sequence[str], separator: str) -> list[Row] | None:
    """The rows by the CSV standard, or None if the text breaks it."""
    reader, rows, first_line = _reader(lines, separator), [], 1
    try:
        for cells in reader:
            rows.append(Row(first_line, cells))
            first_line = reader.line_num + 1
    except csv.Error:
        return None
    return _filled(rows)


def _read_leniently(lines: Sequence[str], separator: str) -> list[Row]:
    """Each row by the standard where it keeps to it, and otherwise with its stray quotes as text."""
    sound = [row for line in lines[:_SAMPLE_LINES] for row in _read_quoted([line], separator) or ()]
    width, rows, index = _usual_width(sound), [], 0
    while index < len(lines):
        reader = _reader(lines[index : index + _LONGEST_QUOTED_CELL], separator)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = [], 0
        swallowed = used > 1 and all(
            line.count(separator) == width - 1 for line in lines[index : index + used]
        )
        if not used or swallowed or (used > 1 and len(cells) != width):
            cells, used = _split_loosely(lines[index], separator), 1
        rows.append(Row(index + 1, cells))
        index += used
    return _filled(rows)


def _split_loosely(line: str, separator: str) -> list[str]:
    """A cell counts as quoted only if quotes stand at both its ends."""
    mark = re.escape(separator)
    cells = re.finditer(rf'(?:^|{mark})(?: *"(.*?)" *(?={mark}|$)|([^{mark}]*))', line)
    return [cell[2] if cell[1] is None else re.sub(r'[\\"]"', '"', cell[1]) for cell in cells]
