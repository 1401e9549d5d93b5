"""CSV and TSV: finds the separator, and copes with stray quotes."""

import csv
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import dropwhile
from pathlib import Path
from typing import Any

from core.data.files.cells import cell_of, is_number
from core.data.files.header import TITLE_ROWS, names_known, with_header
from core.data.files.sources import is_table_name
from core.data.files.table import Row, Table
from core.data.files.text import Text
from core.data.options import SEPARATORS, ReadOptions
from core.jobs.events import Job, Notice, Steps

_GUESSED = "\t;,|"  # when two fit equally well, the earlier is less likely to be punctuation
_SAMPLE_LINES = 400
_LONGEST_QUOTED_CELL = 200  # lines, in a file whose quoting is broken elsewhere
_limit_lock = threading.Lock()


@contextmanager
def _unlimited_cells() -> Iterator[None]:
    """`csv` has one limit on a cell's size for the whole process, so it is put back."""
    with _limit_lock:
        usual = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(usual)


def delimited_table(
    path: Path,
    text: Text,
    known_names: Collection[str],
    options: ReadOptions,
    *,
    one_column: bool,
    lenient: bool = False,
) -> Steps[Table]:
    """With `one_column`, a file of only texts is expected as much as a table."""
    lines = text.content.split("\n")
    declared = re.fullmatch(r'"?sep=([^"])"?\s*', lines[0])  # Excel's hint
    lines[0] = "" if declared else lines[0]
    given = declared[1] if declared and not options.separator else options.separator
    separator = SEPARATORS.get(given, given) if given else None
    if separator is None:
        separator = max(_GUESSED, key=lambda each: _fit(lines[:_SAMPLE_LINES], each))
    rows = _rows(lines, separator) if separator else []
    if "\r" in text.raw and separator and not declared:
        # A lone CR ends a row if that makes the rows more even. Otherwise it is a part of a text.
        rows = max(rows, _rows(text.lines, separator), key=_evenness)
    only_text = one_column and separator != "\t" and not is_table_name(path)
    if not separator or (not given and _has_one_column(rows, lines, separator, known_names, only_text)):
        separator, lines = "", lines if declared else text.lines
        rows = (_read_quoted(lines, "\x1f") if is_table_name(path) else None) or _filled(
            (number, [line]) for number, line in enumerate(lines, 1)
        )
    name = next((name for name, mark in SEPARATORS.items() if mark == separator), separator)
    kind = f"{name}-separated" if separator else "one column"
    table = Table(path, (), rows, kind, encoding=text.encoding, separator=name)
    yield from _report_swallowed(table)
    return (yield from with_header(table, usual_width(rows), known_names, options.header, lenient=lenient))


def _has_one_column(
    rows: Sequence[Row], lines: Sequence[str], separator: str, known_names: Collection[str], likely: bool
) -> bool:
    """Whether the commas or semicolons are only punctuation."""
    if usual_width(rows) == 1:
        return True
    if any(names_known(row, known_names) > 1 for row in rows[:TITLE_ROWS]):
        return False
    if names_known(rows[0], known_names):
        return len(rows[0].cells) == 1
    if likely or sum(len(row.cells) == 1 for row in rows) > len(rows) / 2:
        return True
    # Labels repeat, or are numbers. The pieces of sentences do neither, and a space comes before them.
    ends = [[row.cells[end] for row in rows] for end in (0, -1)]
    labelled = any(len(set(cells)) <= len(cells) / 2 or all(map(is_number, cells)) for cells in ends)
    unquoted = re.sub(r'"[^"]*"', "a", "\n".join(lines[:_SAMPLE_LINES]))
    after = re.findall(rf"(?!\d.\d).{re.escape(separator)}(.)", unquoted)
    is_punctuation = separator in ",;" or (separator == "|" and len(rows[0].cells) == 1)
    return is_punctuation and not labelled and after.count(" ") > 0.9 * len(after)


def _report_swallowed(table: Table) -> Job:
    """Warn of quoted cells that seem to hold several rows, as two stray quotes would make."""
    rows = table.rows
    endings = {row.cells[-1] for row in rows if len(row.cells) > 1} - {""}
    first_lines = ((row.line, cell.partition("\n")[0]) for row in rows for cell in row.cells if "\n" in cell)
    suspects = [line for line, text in first_lines if re.split("[,;|\t]", text)[-1].strip() in endings]
    if suspects:
        yield Notice(
            f"{table.name}, {table.places(suspects)}: a quoted cell seems to hold several rows. Is "
            "a quote astray?"
        )


def _evenness(rows: Sequence[Row]) -> float:
    width = usual_width(rows)
    return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0.0


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _fit(lines: Sequence[str], separator: str) -> float:
    """The share of rows that have the usual width, capped so that preference settles a near tie."""
    return min(_evenness(_rows(lines, separator)), 0.9) if any(separator in line for line in lines) else 0.0


def _filled(rows: Iterable[tuple[int, Iterable[str]]]) -> list[Row]:
    """Of lines' numbers with their cells: the rows that are not empty, with their cells trimmed."""
    return [Row(line, cells) for line, given in rows if any(cells := [*map(cell_of, given)])]


def _rows(lines: Sequence[str], separator: str) -> list[Row]:
    quoted = _read_quoted(lines, separator)
    if separator == "\t":
        # Most TSV has no quoting: two stray quotes must not swallow the rows between them.
        literal = _filled((number, line.split("\t")) for number, line in enumerate(lines, 1))
        width = usual_width(literal)
        body = dropwhile(lambda row: len(row.cells) < width and row.cells[0][:1] != '"', literal)  # a title
        if all(len(row.cells) == width for row in body) and (quoted is None or len(quoted) != len(literal)):
            return literal
    return _read_leniently(lines, separator) if quoted is None else quoted


def _reader(lines: Sequence[str], separator: str, *, padded: bool = True) -> Any:
    return csv.reader(
        (line + "\n" for line in lines), delimiter=separator, strict=True, skipinitialspace=padded
    )


def _read_quoted(lines: Sequence[str], separator: str) -> list[Row] | None:
    """The rows by the CSV standard, or None if the text breaks it."""
    # Unless the file pads its cells, the spaces that begin one are its own, and offsets count them.
    before_quote = re.compile(rf'(?:^|{re.escape(separator)}) +"')
    one_space, (first, *rest) = re.compile(rf"{re.escape(separator)} \S"), [*filter(str.strip, lines)] or [""]
    padded = separator == " " or f"{separator} " in first or all(map(one_space.search, rest))
    padded = padded or any(before_quote.search(line) for line in lines if ' "' in line)
    reader, rows, first_line = _reader(lines, separator, padded=padded), [], 1
    try:
        with _unlimited_cells():
            for cells in reader:
                rows.append((first_line, cells))
                first_line = reader.line_num + 1
    except csv.Error:
        return None
    return _filled(rows)


def _read_leniently(lines: Sequence[str], separator: str) -> list[Row]:
    """Each row by the standard where it keeps to it, and otherwise with its stray quotes as text."""
    sound = [row for line in lines[:_SAMPLE_LINES] for row in _read_quoted([line], separator) or ()]
    width, rows, index = usual_width(sound), [], 0
    while index < len(lines):
        reader = _reader(lines[index : index + _LONGEST_QUOTED_CELL], separator)
        try:
            with _unlimited_cells():
                cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = [], 0
        swallowed = used > 1 and all(
            line.count(separator) == width - 1 for line in lines[index : index + used]
        )
        if not used or swallowed or (used > 1 and len(cells) != width):
            cells, used = _split_loosely(lines[index], separator), 1
        rows.append((index + 1, cells))
        index += used
    return _filled(rows)


def _split_loosely(line: str, separator: str) -> list[str]:
    """A cell counts as quoted only if quotes stand at both its ends."""
    mark = re.escape(separator)
    cells = re.finditer(rf'(?:^|{mark})(?: *"(.*?)" *(?={mark}|$)|([^{mark}]*))', line)
    return [cell[2] if cell[1] is None else re.sub(r'[\\"]"', '"', cell[1]) for cell in cells]
