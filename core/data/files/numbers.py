"""A column of numbers, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Sequence

from core.data.files.table import Table

_THOUSANDS = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"


def read_numbers(table: Table, cells: Sequence[tuple[int, str]]) -> list[float]:
    """Each cell comes with its line. The whole column settles what a comma means."""
    first_lines: dict[str, int] = {}  # ratings repeat a few values, and each is read once
    for line, cell in cells:
        first_lines.setdefault(cell, line)
    plain = [
        (line, re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", unicodedata.normalize("NFKC", cell)).replace("−", "-"))
        for cell, line in first_lines.items()
    ]
    decimal_comma = any(_last_mark(cell) == "," and not _grouped(cell, ",") for _, cell in plain)
    decimal_point = any(_last_mark(cell) == "." and not _grouped(cell, ".") for _, cell in plain)
    numbers = []
    for line, cell in plain:
        mark = _last_mark(cell)
        if mark and _grouped(cell, mark):
            if cell.count(mark) == 1 and mark == "," and decimal_comma == decimal_point:
                raise table.fault(
                    line,
                    f"“{cell}” may have a decimal comma or a thousands separator. "
                    "Save the numbers with a decimal point and no separator.",
                )
            groups = cell.count(mark) > 1 or (
                decimal_point if mark == "," else decimal_comma and not decimal_point
            )
            mark = "" if groups else mark
        whole, _, fraction = cell.rpartition(mark) if mark else (cell, "", "")
        try:
            if re.search("[.,]", whole) and not (_grouped(whole, ".") or _grouped(whole, ",")):
                raise ValueError(cell)
            numbers.append(float(re.sub("[.,]", "", whole) + (f".{fraction}" if mark else "")))
        except ValueError:
            numbers.append(math.nan)
        if not math.isfinite(numbers[-1]):
            raise table.fault(line, f"“{cell[:40]}” is not a number. Mend or empty that cell.")
    by_cell = dict(zip(first_lines, numbers, strict=True))
    return [by_cell[cell] for _, cell in cells]


def _last_mark(cell: str) -> str:
    return next((mark for mark in reversed(cell) if mark in ".,"), "")


def _grouped(cell: str, mark: str) -> bool:
    """Whether the mark could be a thousands separator."""
    return re.fullmatch(_THOUSANDS.format(mark), cell) is not None
