"""A test set as plain data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, make_dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from core.data.options import ReadOptions, column_option
from core.jobs.options import REQUIRED, Group, HasOptions, Option
from core.jobs.wording import counted

MOST_ITEMS = 500_000
MASKS = re.compile(r"\[MASK\]|<mask>")
OTHER_BLANKS = re.compile(r"(?<!\w)_{2,}(?!\w)|[\[<](mask|blank)[\]>]", re.IGNORECASE)
# That a table's column may have
ROLES = {
    "good": "the acceptable sentence",
    "bad": "the other sentence",
    "context": "what comes before the text",
    "text": "a plain sentence, or one with a mask",
    "answer": "the mask's accepted answers; with no mask, the word after the text",
    "word": "the word, if each row has one",
    "item": "the text that the word belongs to",
    "group": "the item's group",
}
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


_Columns = make_dataclass(
    "_Columns",
    [
        (role, Annotated[str | None, column_option(role, holds)], field(default=None))
        for role, holds in ROLES.items()
    ],
)


@dataclass(frozen=True)
class SetSource(HasOptions):
    """Files, or else a typed text."""

    files: Annotated[
        tuple[Path, ...],
        Option(
            "Minimal pairs, cloze items, sentences or templates.",
            role="data",
            is_argument=True,
            default=REQUIRED,
        ),
    ] = ()
    text: str = ""
    columns: Annotated[Mapping[str, str], Group(_Columns)] = field(
        default_factory=dict
    )  # or they are guessed
    reading: Annotated[ReadOptions, Group(only=("header", "encoding", "separator", "split"))] = field(
        default_factory=ReadOptions
    )
    limit: Annotated[int | None, Option("Take only so many items from each file.", 1, MOST_ITEMS)] = None
    alternate: Annotated[
        str | None,
        Option("Each two lines are a pair, of which the good one is acceptable.", choices=ALTERNATIONS),
    ] = None

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        columns = {role: name for role, name in values.pop("columns").items() if name is not None}
        return cls(**values, columns=columns)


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
