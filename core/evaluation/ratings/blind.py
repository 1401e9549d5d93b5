"""What a rater is shown: texts in a shuffled order, under codes that say nothing of who wrote them."""

import hashlib
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from core.evaluation.comparison import Comparison, Criterion, Rating, Unit, preference

# With no digit, a spreadsheet never takes a code for a number or a date.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_CODE_LENGTH = 10
_BLOCK = 20


class Prompt(NamedTuple):
    code: str
    unit: Unit
    shown: tuple[str, ...]  # the systems, as A and B if there are two

    def texts(self, comparison: Comparison) -> list[str]:
        """The outputs without a leading space, which would tell a rater which model wrote them."""
        return [(comparison.outputs[system][self.unit.item] or "").strip() for system in self.shown]

    def rating(self, criterion: str, rater: str, value: float) -> Rating:
        if self.unit.against:
            return preference(criterion, rater, self.unit.item, self.shown[0], self.shown[1], value)
        return Rating(criterion, rater, self.unit, value)


def _digest(*parts: object) -> bytes:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).digest()


def prompts(comparison: Comparison, salt: str, criterion: Criterion) -> list[Prompt]:
    """Everything that can be rated, in the order of its codes."""
    found = []
    for item in range(len(comparison.items)):
        present = sorted(
            system for system, outputs in comparison.outputs.items() if outputs[item] is not None
        )
        for systems in combinations(present, 2 if criterion.kind == "pair" else 1):
            digest = _digest(salt, criterion.name, item, *systems)
            code = "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest[:_CODE_LENGTH])
            found.append(Prompt(code, Unit(item, *systems), systems[::-1] if digest[-1] % 2 else systems))
    return sorted(found)


def in_order_for(rater: str, everything: Sequence[Prompt]) -> list[Prompt]:
    """Each rater has their own order within the same blocks, so those who stop early still overlap."""
    places = sorted(
        range(len(everything)), key=lambda at: (at // _BLOCK, _digest(rater, everything[at].code))
    )
    return [everything[place] for place in places]
