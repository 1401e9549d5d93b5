"""A table's cells. Each is a string, and remembers what the file held if that was something else."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any, Self

from core.data.files.text import LINE_END

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# In what Python and numpy print: a value, a wrapper such as `array(`, a `dtype=`, or any other character
_PRINTED = re.compile(
    rf"({_STRING}|-?\d[\d.e+-]*|True|False|None|nan)|(?:array|np\.\w+)(?=\()|, *dtype=[^)]+|(\S)"
)


class Cell(str):
    """`value` is a list, an object, or a text with the white space that character offsets count."""

    __slots__ = ("value",)
    value: Any

    def __new__(cls, text: str, value: Any = None) -> Self:
        cell = super().__new__(cls, text)
        cell.value = value
        return cell


class Typed(str):
    """A cell whose `value` in the file was not this very text, but a number, a flag, null or padded text."""

    __slots__ = ("value",)
    value: Any


class FieldName(str):
    """`outer.inner`: the name of a column that was a field of an object."""

    __slots__ = ("path",)
    path: tuple[str, str]

    @classmethod
    def of(cls, outer: str, inner: str) -> Self:
        name = cls(f"{outer}.{inner}")
        name.path = outer, inner
        return name


class Unlabelled(str):
    """An empty cell where an annotation tool says why it is empty."""

    __slots__ = ("why",)
    why: str

    @classmethod
    def because(cls, why: str) -> Self:
        cell = cls()
        cell.why = why
        return cell


def cell_of(value: object) -> str:
    if isinstance(value, str):
        if "\r" in value or value[:1].isspace():
            return Cell(LINE_END.sub("\n", value).strip(), value)
        return value.strip()
    if isinstance(value, list | dict):
        return Cell(json.dumps(value, ensure_ascii=False, default=str), value)
    if isinstance(value, bytes):
        return cell_of(value.decode(errors="backslashreplace"))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


def typed_cell(value: object) -> str:
    """As `cell_of`, for a format with types. The value can then be written back as it was."""
    cell = cell_of(value)
    if isinstance(cell, Cell) or (isinstance(value, str) and len(cell) == len(value)):
        return cell
    typed = Typed(cell)
    typed.value = value
    return typed


def as_it_was(cell: object) -> Any:
    return cell.value if isinstance(cell, Cell | Typed) else str(cell) if isinstance(cell, str) else cell


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_nested(cell: str) -> bool:
    """Whether the file itself says that this is a list or an object, as JSON and Parquet can."""
    return isinstance(cell, Cell) and not isinstance(cell.value, str)


def untrimmed(cell: str) -> str:
    return cell.value if isinstance(cell, Cell) and isinstance(cell.value, str) else str(cell)


def structure_of(cell: str) -> list[Any] | dict[str, Any] | None:
    """The list or object in a cell, even if it is only printed there, as by JSON, Python or numpy."""
    if isinstance(cell, Cell) and is_nested(cell):
        held: list[Any] | dict[str, Any] = cell.value
        return held
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return None
    for parse in (json.loads, _read_printed):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := parse(cell), list | dict):
                return value
    return None


def _read_printed(cell: str) -> Any:
    """numpy prints no commas, and Python would join `'a' 'b'` into one string, so they are put in."""
    parts, ended = list[str](), False
    for value, mark in _PRINTED.findall(cell):
        if value or mark:
            parts += [","] * (ended and (bool(value) or mark in "[({"))
            parts.append("None" if value == "nan" else value or mark)
            ended = bool(value) or mark in "])}"
    with warnings.catch_warnings(action="ignore"):  # about backslashes in the user's text
        return json.loads(json.dumps(ast.literal_eval("".join(parts)), default=sorted))  # all become lists
