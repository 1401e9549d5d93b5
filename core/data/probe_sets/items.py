"""A test set as plain data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.wording import counted

MOST_ITEMS = 500_000
MASKS = re.compile(r"\[MASK\]|<mask>")
OTHER_BLANKS = re.compile(r"(?<!\w)_{2,}(?!\w)|[\[<](mask|blank)[\]>]", re.IGNORECASE)
# That a table's column may have
ROLES = ("good", "bad", "context", "text", "answer", "word", "item", "group")
ALTERNATIONS = {"good-first": "The acceptable one first", "bad-first": "The acceptable one second"}


class SetKind(StrEnum):
    PAIRS = "pairs"
    CLOZE = "cloze"
    SENTENCES = "sentences"

    @property
    def noun(self) -> str:
        return {"pairs": "pair", "cloze": "cloze item", "sentences": "sentence"}[self]


class WordRow(NamedTuple):
    """Of a table with a word in each row."""

    line: int
    word: int  # its place among the item's
    cells: tuple[tuple[str, str], ...]  # the other columns, by name


class Item(NamedTuple):
    texts: tuple[str, ...]  # of a pair, the acceptable sentence comes first
    answers: tuple[str, ...] = ()  # that are accepted for the mask
    group: str = ""
    file: str = ""
    line: int = 0
    words: tuple[str, ...] = ()  # if rows divide them. The text has a space between each two.
    rows: tuple[WordRow, ...] = ()

    @property
    def kind(self) -> SetKind:
        return SetKind.CLOZE if self.answers else SetKind.PAIRS if len(self.texts) > 1 else SetKind.SENTENCES

    @property
    def content(self) -> tuple[tuple[str, ...], ...]:
        """All that its score depends on."""
        return self.texts, self.answers, self.words

    @property
    def problem(self) -> str:
        """Why it cannot be scored, worded to follow “3 rows”."""
        masks = sum(len(MASKS.findall(text)) for text in self.texts)
        if not all(self.texts):
            return "with an empty sentence"
        if not masks and OTHER_BLANKS.search(self.texts[0]):
            return "with a blank that is not written [MASK]"
        if self.answers:
            return "" if masks == 1 else "with several masks" if masks else "with no [MASK]"
        if masks:
            return "with a mask in a pair" if len(self.texts) > 1 else "with a mask and no answer"
        return "with more than two sentences" if len(self.texts) > 2 else ""


@dataclass(frozen=True)
class SetSource:
    """Files, or else a typed text."""

    files: tuple[Path, ...] = ()
    text: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)  # by role; the others are guessed
    reading: ReadOptions = field(default_factory=ReadOptions)
    limit: int | None = None  # items from each file
    alternate: str | None = None  # pairs stand on alternate lines: a name in ALTERNATIONS

    def __post_init__(self) -> None:
        if self.alternate not in (None, *ALTERNATIONS):
            raise ClozelabError(
                f"alternate must be one of {', '.join(ALTERNATIONS)}, not “{self.alternate}”."
            )


@dataclass(frozen=True, eq=False)
class ProbeSet:
    kind: SetKind
    items: tuple[Item, ...]
    names: tuple[str, ...] = ()  # of the first table's columns
    columns: Mapping[str, str] = field(default_factory=dict)  # those that were used, by role

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The places of each group's items."""
        members: dict[str, list[int]] = {}
        for place, item in enumerate(self.items):
            members.setdefault(item.group, []).append(place)
        return members

    @property
    def has_word_rows(self) -> bool:
        return bool(self.items[0].words)

    @property
    def noun(self) -> str:
        return "text" if self.has_word_rows else self.kind.noun

    def __str__(self) -> str:
        groups = f" in {len(self.groups):,} groups" * (len(self.groups) > 1)
        columns = ", ".join(f"{role}: {name}" for role, name in self.columns.items())
        return counted(len(self.items), self.noun) + groups + f" ({columns})" * bool(columns)
