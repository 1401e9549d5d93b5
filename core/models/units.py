"""The parts of a model that can be switched off, and how they are written: `10.7` is layer 10, head 7."""

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from core.jobs.errors import ClozelabError
from core.jobs.wording import listed

COUNTING = "Layers and heads count from 1, so a paper's head 9.9 is 10.10 here."
_WRITTEN = re.compile(r"(?:(encoder|decoder|cross)\.)?([1-9]\d{0,3})(?:\.([1-9]\d{0,3}))?")


class Unit(NamedTuple):
    """A head; or, with none, all that a layer adds to the residual stream. Both count from 0."""

    layer: int
    head: int | None = None
    part: str = ""  # "encoder", "decoder" or "cross"; by default, the stack that reads the text

    def __str__(self) -> str:
        numbers = (str(each + 1) for each in (self.layer, self.head) if each is not None)
        return ".".join(filter(None, (self.part, *numbers)))


Units: TypeAlias = tuple[Unit, ...]


def parse_units(given: Iterable[object]) -> Units:
    units = []
    for text in given:
        if isinstance(text, float):
            raise ClozelabError(f'Write the head {text} as a text, such as "{text}": 10.1 and 10.10 differ.')
        found = _WRITTEN.fullmatch(str(text).strip())
        if not found:
            raise ClozelabError(
                f"“{text}” names no head or layer. Write 10.7 for layer 10's head 7, or 10 for the whole "
                "layer. Both count from 1. An encoder-decoder also has decoder.2.1 and cross.2.1."
            )
        units.append(Unit(int(found[2]) - 1, int(found[3]) - 1 if found[3] else None, found[1] or ""))
    return in_order(units)


def in_order(units: Iterable[Unit]) -> Units:
    return tuple(
        sorted(set(units), key=lambda each: (each.part, each.layer, each.head is not None, each.head))
    )


def covering(off: Units, unit: Unit) -> Units:
    """Those that switch `unit` off: itself, or its layer. A decoder's layer holds its cross-attention."""
    layers = [Unit(unit.layer, None, part) for part in (unit.part, *["decoder"] * (unit.part == "cross"))]
    return tuple(each for each in off if each in (unit, *layers))


def unit_names(units: Units) -> list[str]:
    heads = [str(each) for each in units if each.head is not None]
    return heads + [f"layer {each}" for each in units if each.head is None]


def without(name: str, units: Units) -> str:
    """Such as “gpt2 without 10.7, layer 3”."""
    return f"{name} without {listed(unit_names(units), 4)}" if units else name
