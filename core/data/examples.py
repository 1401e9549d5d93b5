"""Examples of any task as plain data."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec import Struct, structs

from core.data.files.sources import Source
from core.data.files.table import Table
from core.data.options import TEXT_BREAKS, ReadOptions
from core.jobs.events import Event

UNKNOWN = "\ue000"  # stands in a text for the model's own unknown token


class Example(Struct, frozen=True, order=True, gc=False):
    """A form whose label is more than a string adds its own fields, in a subclass."""

    text: str
    label: str = ""  # a class, a number or a target text
    pair: str | None = None  # a second text
    line: int = 0

    @property
    def target(self) -> str:
        """What the model should give, as text."""
        return self.label

    def changed(self, **values: object) -> Self:
        return structs.replace(self, **values)

    def without(self, side: int, start: int, end: int) -> Self | None:
        """With these characters of the text (side 0) or the pair (1) left out, if the label then holds."""
        text = (self.text, self.pair or "")[side]
        return self.changed(**{("text", "pair")[side]: text[:start].removesuffix(" ") + text[end:]})


FINGERPRINT_BYTES = 8


@dataclass(frozen=True)
class TableRead(Event):
    """Comes before the columns are chosen, so that the user can choose them if guessing fails."""

    table: Table


@dataclass(frozen=True, eq=False)
class LabelledData(Event):
    path: Path
    examples: tuple[Example, ...]
    found: ReadOptions  # with every guess filled in
    layout: str  # in words
    label_counts: dict[str, int] = field(default_factory=dict)
    table: Table | None = None  # if each example is one of its rows
    unused: tuple[str, ...] = ()  # columns of text
    more: tuple[Path, ...] = ()  # the files that were read after `path`

    @property
    def source(self) -> Source:
        return (self.path, *self.more) if self.more else self.path

    @property
    def how_read(self) -> str:
        return describe_reading(self.layout, self.found)


def describe_reading(layout: str, found: ReadOptions) -> str:
    """Such as “comma-separated · with a header · utf-8”."""
    header = {True: "with a header", False: "no header"}[found.header] if found.header is not None else ""
    split, breaks = found.split and f"the split “{found.split}”", TEXT_BREAKS.get(found.documents or "")
    facts = (layout, split, header * bool(found.separator), breaks, found.encoding)
    return " · ".join(filter(None, facts))


def _content(example: Example) -> tuple[str, str]:
    return example.text.casefold(), (example.pair or "").casefold()


def count_duplicates(examples: Sequence[Example]) -> tuple[int, int]:
    """How many examples repeat an earlier text, and how many of those give it a new target."""
    first, conflicts = dict[tuple[str, str], Example](), set[tuple[tuple[str, str], str]]()
    for each in examples:
        earlier = first.setdefault(content := _content(each), each)
        if earlier is not each and earlier.target != each.target:
            conflicts.add((content, each.target))
    return len(examples) - len(first), len(conflicts)


def fingerprint(example: Example) -> bytes:
    """A hash of its text, ignoring case. Runs store these, so the rule cannot change."""
    text = "\0".join(_content(example)).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(text, digest_size=FINGERPRINT_BYTES).digest()


def count_shared(training: Sequence[Example], validation: Sequence[Example]) -> int:
    seen = set(map(_content, training))
    return sum(_content(example) in seen for example in validation)


def spread(examples: Sequence[Example], most: int) -> Sequence[Example]:
    """A sample of at most so many, at even steps through the file."""
    return examples[:: math.ceil(len(examples) / most)]
