"""What a column seems to hold, going by a sample of its cells."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from core.data.files.cells import is_nested, is_number, structure_of
from core.data.words import UNSPACED

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?\b"
_TIME = r"(?:[-+:.,/ \d]|[tz]|[ap]m|utc|gmt|pdt|pst|est|cet)*"
_DATE = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}){_TIME}|\d\d?:\d\d{_TIME}", re.IGNORECASE)
_CODE = re.compile(r"[!-~]*(?:\d|://|@)[!-~]*")  # an id, an address or a file's name
_FLAGS = frozenset(("0", "1", "0.0", "1.0", "true", "false"))
_DEEP_SAMPLE = 200  # cells, for what is slow to find out


@dataclass(frozen=True)
class Profile:
    cells: Sequence[str]  # without the empty ones
    rows: int  # that they were taken from
    _parsed: dict[object, bool] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _few(self) -> Sequence[str]:
        return self.cells[:: max(1, len(self.cells) // _DEEP_SAMPLE)]

    def _mostly(self, test: Callable[[str], object]) -> bool:
        return sum(bool(test(cell)) for cell in self._few) > 0.9 * len(self._few)

    @property
    def is_full(self) -> bool:
        return len(self.cells) > 0.9 * self.rows

    @cached_property
    def distinct(self) -> int:
        return len(set(self.cells))

    @property
    def repeats(self) -> bool:
        return self.distinct <= len(self.cells) / 2

    @cached_property
    def length(self) -> float:
        return fmean(map(len, self.cells)) if self.cells else 0

    @cached_property
    def words(self) -> float:
        """The mean number of words in a cell. Two characters of Chinese count as one."""
        return fmean([len(cell.split()) + len(UNSPACED.findall(cell[:500])) / 2 for cell in self._few] or [0])

    @cached_property
    def structures(self) -> list[Any]:
        """Some of its lists and objects. A few cells that only look like them, as “[1]” does, are text."""
        found = [each for each in map(structure_of, self._few) if each is not None]
        return found if len(found) > len(self._few) / 2 or any(map(is_nested, self._few)) else []

    def holds(self, parse: Callable[[Any], object]) -> bool:
        """Whether `parse` gives something, and not None, for most of its lists and objects."""
        if parse not in self._parsed:
            filled = [each for each in self.structures if each] or self.structures
            self._parsed[parse] = sum(parse(each) is not None for each in filled) > len(filled) / 2
        return self._parsed[parse]

    @cached_property
    def holds_numbers(self) -> bool:
        return self._mostly(is_number)

    @cached_property
    def holds_dates(self) -> bool:
        return self._mostly(_DATE.fullmatch)

    @cached_property
    def holds_codes(self) -> bool:
        return self._mostly(_CODE.fullmatch)

    @cached_property
    def holds_flags(self) -> bool:
        return bool(self.cells) and {cell.casefold() for cell in self.cells} <= _FLAGS

    @cached_property
    def counts_rows(self) -> bool:
        """Whole numbers that rise by one, or by one step in a sample."""
        if len(self.cells) < 4 or not all(cell.isdecimal() and len(cell) < 19 for cell in self.cells):
            return False
        first, second = map(int, self.cells[:2])
        return second > first and all(
            int(cell) == first + n * (second - first) for n, cell in enumerate(self.cells)
        )

    @property
    def holds_text(self) -> bool:
        others = self.holds_numbers or self.holds_dates or self.holds_flags or self.structures
        return bool(self.cells) and not others

    @property
    def holds_prose(self) -> bool:
        return self.holds_text and self.words >= 3
