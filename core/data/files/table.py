"""A table: its column names, and the rows below them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from core.data.files.cells import is_nested, structure_of, untrimmed
from core.data.files.profiles import Profile
from core.data.files.text import LINE_END
from core.jobs.errors import ClozelabError
from core.jobs.wording import listed

_SAMPLE_ROWS = 5000
MAX_COLUMNS, MAX_CELLS = 20_000, 200_000_000


class Line(int):
    """A line number among several files. It counts on through them, so that it tells their rows apart."""

    file: str
    own: int

    @classmethod
    def of(cls, file: str, own: int, before: int) -> Self:
        line = cls(before + own)
        line.file, line.own = file, own
        return line

    def __str__(self) -> str:
        return f"{self.file}:{self.own}"


def place_of(line: int) -> tuple[str | None, int]:
    """The file, if there are several, and the line in it."""
    return (line.file, line.own) if isinstance(line, Line) else (None, line)


class Row(NamedTuple):
    line: int  # or the number of its record, as `Table.unit` says
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: tuple[str, ...]
    rows: Sequence[Row]  # each has a cell for every name
    format: str  # in words
    has_header: bool = True
    unit: str = "line"  # or "row", "record" or "file"
    encoding: str | None = None
    separator: str | None = None
    # What a known layout says about its columns
    answers: tuple[int, ...] = ()  # those that annotators filled in
    bookkeeping: frozenset[int] = frozenset()  # the tool's own, which hold neither a text nor a label
    source: int | None = None  # the text to use
    flags: tuple[int, ...] = ()  # one-hot columns, whose labels an added last column lists
    _profiles: dict[int, Profile] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> str:
        return self.path.absolute().name

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def profile(self, index: int) -> Profile:
        if index not in self._profiles:
            rows = self.rows[:: max(1, len(self.rows) // _SAMPLE_ROWS)]
            self._profiles[index] = Profile([row.cells[index] for row in rows if row.cells[index]], len(rows))
        return self._profiles[index]

    def find(self, wanted: str) -> int:
        """A column by its name, or by its number from 1."""
        for matches in (lambda name: name == wanted, lambda name: plain_name(name) == plain_name(wanted)):
            found = [index for index, name in enumerate(self.names) if matches(name)]
            if found:
                return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise ClozelabError(f"{self.name} has no column “{wanted}”. It has: {listed(self.names, 20)}.")

    def named(self, names: Iterable[str], among: Iterable[int] | None = None) -> list[int]:
        """The columns that have one of these plain names, in the order of the names."""
        indices = list(range(len(self.names)) if among is None else among)
        by_name = {plain_name(self.names[index]): index for index in reversed(indices)}
        return [by_name[name] for name in dict.fromkeys(names) if name in by_name]

    def quoted(self, indices: Iterable[int]) -> str:
        return listed(f"“{self.names[index]}”" for index in indices)

    def places(self, lines: Sequence[int]) -> str:
        """Such as “line 3, 8”, or “good/1.txt”."""
        if self.unit == "file":
            return listed(self.rows[line - 1].cells[0] for line in lines)
        return f"{self.unit} {listed(lines)}"

    def fault(self, line: int, what: str) -> ClozelabError:
        return ClozelabError(f"{self.name}, {self.places([line])}: {what}")


def plain_name(name: str) -> str:
    """Without case, punctuation, or the `data.` that Label Studio puts before a field."""
    return re.sub(r"[\W_]+", "", name.removeprefix("data.")).casefold()


def text_in(table: Table, row: Row, index: int) -> str:
    """A cell's text. A list or an object is never a text, though a list may hold just one."""
    cell = row.cells[index]
    if not is_nested(cell):
        return str(cell)
    value = structure_of(cell)
    if not value or (isinstance(value, list) and len(value) == 1 and isinstance(value[0], str)):
        return "".join(value or ()).strip()
    kind = "a list" if isinstance(value, list) else "an object"
    raise table.fault(
        row.line, f"“{table.names[index]}” holds {kind} ({cell[:40]}), not a text. Choose another column."
    )


def indented_in(table: Table, row: Row, index: int) -> str:
    """As `text_in`, with its indentation. In CSV, spaces before a cell of one line are only padding."""
    cell, text = row.cells[index], text_in(table, row, index)
    value = structure_of(cell) if is_nested(cell) else [untrimmed(cell)]
    is_padding = table.separator is not None and "\n" not in text
    return text if is_padding or not isinstance(value, list) else indented("".join(value))


def indented(text: str) -> str:
    """Without the white space around it, but for its first line's indentation, which in code has meaning."""
    text = LINE_END.sub("\n", text).rstrip()
    body = text.lstrip()
    indentation = text[: len(text) - len(body)].rpartition("\n")[2]
    # One space before one line only parts it from its prompt, as in OpenAI's completions.
    return body if indentation == " " and "\n" not in body else indentation + body


def texts_in(table: Table, row: Row, index: int) -> list[str]:
    """For a column that may hold a list of texts, as one of references does."""
    value = structure_of(row.cells[index])
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return [each.strip() for each in value if each.strip()]
    return list(filter(None, [text_in(table, row, index)]))


def check_size(path: Path, rows: int, columns: int) -> None:
    """Refuse a table with too many cells. Short rows are padded, so a small file could make one."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ClozelabError(
            f"{path.name} has {columns:,} columns in {rows:,} rows. A table may have {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells. Keep only the columns that you need."
        )
