"""What is evaluated: items, what each system wrote for them, and what people thought of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple, TypeAlias

from core.jobs.errors import ClozelabError


class Item(NamedTuple):
    input: str = ""
    references: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Comparison:
    name: str
    items: Sequence[Item]
    outputs: Mapping[str, Sequence[str | None]]  # by system, one for each item; None where there is none

    @property
    def systems(self) -> list[str]:
        return list(self.outputs)


class Criterion(NamedTuple):
    name: str
    kind: Literal["scale", "pair"] = "scale"
    lowest: float = 1
    highest: float = 5
    question: str = ""

    def check(self, value: float, where: str) -> None:
        if self.kind == "scale" and not self.lowest <= value <= self.highest:
            raise ClozelabError(
                f"{where}: {value:g} is outside the scale of “{self.name}”, which runs from {self.lowest:g} "
                f"to {self.highest:g}."
            )


class Unit(NamedTuple):
    """What is rated: one output, or two for the same item."""

    item: int
    system: str
    against: str = ""  # of two, the name that sorts later


class Rating(NamedTuple):
    criterion: str
    rater: str
    unit: Unit
    value: float  # of two outputs: 1 if the system's is better, 0 if the other is, and 0.5 for neither


Ratings: TypeAlias = tuple[Rating, ...]
PREFERENCES = {"A": 1.0, "same": 0.5, "B": 0.0}


def preference(criterion: str, rater: str, item: int, first: str, second: str, value: float) -> Rating:
    """The same judgement is the same rating, whichever output was shown first."""
    if second < first:
        first, second, value = second, first, 1 - value
    return Rating(criterion, rater, Unit(item, first, second), value)


def one_line(text: str) -> str:
    return " ".join(text.split())


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Long names without the words that all begin with, so that a narrow column shows how they differ."""
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    shared = re.match(r".{12,}[ /_-]", "".join(letters[0] for letters in alike)) if len(names) > 1 else None
    return {name: f"…{name[shared.end() :]}" if shared else name for name in names}
