"""Works out which columns hold the text and the second text: by their names, or else by their contents."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

from core.data.files.table import Table, plain_name
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.mentions import hint
from core.jobs.wording import listed


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Each in order of preference
TEXT_NAMES = _names("text sentence review reviewtext tweet content message body article document prompt")
SOURCE_NAMES = _names("source input src mr instruction question")
CLASS_NAMES = _names("label labels goldlabel class category sentiment target topic intent intents cats")
NUMBER_NAMES = _names("label score similarity similarityscore rating target value")
TARGET_NAMES = _names("target output tgt ref reference summary translation response completion answer")
TARGET_NAMES += CLASS_NAMES
_PAIR_NAMES = (
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("text1", "text2"),
    ("texta", "textb"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("sentencea", "sentenceb"),
    ("text", "textpair"),
    ("text", "text2"),
    ("text", "hypothesis"),
    ("sentence", "sentence2"),
)
KNOWN_NAMES = frozenset(chain(TEXT_NAMES, SOURCE_NAMES, NUMBER_NAMES, TARGET_NAMES, *_PAIR_NAMES))
KNOWN_NAMES |= {"id", "idx", "index", "indexid", "comment"}
# Words in the names of columns that only accompany the examples
_ABOUT_THE_ROW = frozenset(
    _names(
        "id ids idx index indexid uid uuid guid no nr unnamed url link file filename path date time "
        "timestamp datetime created updated year author user username annotator email split fold"
    )
)
_NOTES = frozenset(_names("note notes comment comments remark remarks memo explanation rationale reason"))
_TITLES = ("title", "subject")


@dataclass(frozen=True)
class Chosen:
    text: int | None = None
    pair: int | None = None
    label: int | None = None
    single: bool = False  # the user has said that there is no second text
    guessed: bool = False  # a column was chosen by its contents
    rivals: tuple[int, ...] = ()  # columns that could as well hold the label
    needs_answer: bool = False  # `text` holds conversations, and their last turn is the label

    @classmethod
    def given(cls, table: Table, options: ReadOptions) -> Self:
        text, pair, label = (
            table.find(name) if name else None for name in (options.text, options.pair, options.label)
        )
        taken = [index for index in (text, pair, label) if index is not None]
        if len(set(taken)) < len(taken):
            raise ClozelabError("The text, second text and label must be different columns.")
        return cls(text, pair, label, single=options.pair == "")

    def others(self, table: Table) -> list[int]:
        taken = {self.text, self.pair, self.label, *table.bookkeeping}
        return [index for index in range(len(table.names)) if index not in taken]

    def inputs(self, table: Table) -> list[int]:
        """The other columns that may hold a text."""
        return [index for index in self.others(table) if index not in table.answers]

    def outputs(self, table: Table) -> list[int]:
        """The other columns that may hold a label."""
        return [index for index in self.others(table) if index in table.answers or not table.answers]


def _words_of_name(table: Table, index: int) -> set[str]:
    name = table.names[index]
    return {word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}


def is_note(table: Table, index: int) -> bool:
    words = _words_of_name(table, index)
    return bool(words & _NOTES) and not words & {"text", "body"}


def describes_row(table: Table, index: int) -> bool:
    """An id, a date, an author and the like. `label_id` is a label, and `user_message` a text."""
    profile, words = table.profile(index), _words_of_name(table, index)
    by_name = bool(words & _ABOUT_THE_ROW) and not words & {*CLASS_NAMES, "score", "rating"}
    return (by_name and profile.words < 3) or profile.holds_dates or profile.counts_rows


def with_named_text(table: Table, chosen: Chosen, names: Sequence[str], *, pairs: bool) -> Chosen:
    if chosen.text is not None:
        return chosen
    if table.source is not None:
        return replace(chosen, text=table.source)
    free = chosen.inputs(table)
    for both in _PAIR_NAMES if pairs and chosen.pair is None and not chosen.single else ():
        if len(found := table.named(both, free)) == 2:
            return replace(chosen, text=found[0], pair=found[1])
    has_prose = any(table.profile(index).holds_prose and not is_note(table, index) for index in free)
    for index in table.named(names, free):
        profile = table.profile(index)
        # “source” may say where a text came from, and “document” may be its id.
        misleads = not profile.holds_prose and (
            profile.repeats or profile.holds_codes or profile.holds_numbers
        )
        if plain_name(table.names[index]) == "text" or not (misleads and has_prose):
            return replace(chosen, text=index)
    return chosen


def with_guessed_text(table: Table, chosen: Chosen, *, pairs: bool) -> Chosen:
    if chosen.text is not None:
        return chosen
    rivals = _like_texts(table, chosen.inputs(table), pairs=pairs and not chosen.single)
    if pairs and chosen.pair is None and not chosen.single and _are_a_pair(table, rivals):
        return replace(chosen, text=rivals[0], pair=rivals[1], guessed=True)
    advice = f" If two are a pair, choose the second text too{hint('pair_column')}." * (
        pairs and len(rivals) > 1
    )
    return replace(chosen, text=only_one(table, "text", rivals, advice), guessed=True)


def _like_texts(table: Table, indices: Sequence[int], *, pairs: bool) -> list[int]:
    """The columns that could hold the text: the longest, and any that are nearly as long."""
    profiles = {
        at: table.profile(at)
        for at in indices
        if table.profile(at).holds_text and not describes_row(table, at)
    }
    tests = (
        lambda at: not profiles[at].holds_codes,
        lambda at: profiles[at].distinct > 1,
        lambda at: profiles[at].words >= 3 or not profiles[at].repeats,
        lambda at: len(profiles[at].cells) > profiles[at].rows / 2,
    )
    found = list(profiles)
    for test in tests:
        found = list(filter(test, found)) or found
    main = [at for at in found if not is_note(table, at) and plain_name(table.names[at]) not in _TITLES]
    if not main:
        main = [at for at in found if is_note(table, at)] or found
    longest = max((profiles[at].length for at in main), default=0)
    rivals = [at for at in main if profiles[at].length > longest / 2 or (pairs and profiles[at].words >= 3)]
    if len(rivals) != 1:
        return rivals
    # A “comment” may be the text itself, and so may a long “note”.
    shares = {
        at: 0.5 if plain_name(table.names[at]) == "comment" else 2 for at in found if is_note(table, at)
    }
    return sorted({*rivals, *(at for at, share in shares.items() if profiles[at].length > share * longest)})


def _are_a_pair(table: Table, indices: Sequence[int]) -> bool:
    if len(indices) != 2 or any(is_note(table, index) for index in indices):
        return False
    if not table.has_header:  # among more columns with no names, one of the two may be a note
        return len(table.names) <= 3
    return all(table.profile(index).holds_prose and table.profile(index).is_full for index in indices)


def unused_texts(table: Table, chosen: Chosen, *, categories: bool = False) -> list[int]:
    """Columns of sentences, of lists of text, or of words. Words that repeat count only as `categories`."""
    profiles = {
        index: table.profile(index) for index in chosen.others(table) if not describes_row(table, index)
    }
    return [
        index
        for index, each in profiles.items()
        if any(map(_has_text, each.structures))
        or (
            each.holds_text
            and not each.holds_codes
            and (each.words >= 2 or not each.repeats or (categories and each.distinct > 1))
        )
    ]


def _has_text(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and any(map(str.isalpha, value))


def only_one(table: Table, role: str, candidates: Sequence[int], advice: str = "") -> int:
    if len(candidates) == 1:
        return candidates[0]
    names = [table.names[index] for index in candidates] or table.names
    raise ClozelabError(
        f"{table.name}: it is not clear which column holds the {role} ({listed(names)}). "
        f"Choose the {role} column{hint(f'{role}_column')}.{advice}"
    )
