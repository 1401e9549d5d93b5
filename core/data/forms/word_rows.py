"""Sentences from a table that has a row for each word."""

import re
from collections.abc import Sequence
from itertools import pairwise

from core.data.examples import Example
from core.data.files.table import Row, Table, plain_name
from core.data.forms.columns import Chosen
from core.data.labels.entities import are_entity_tags, tidy_tag
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import hint

_LONGEST_LIKELY = 300  # words in a sentence
_CONLLU_COLUMNS, _UPOS = 10, 3
_SLASHED = re.compile(r"\S+/[A-Z][A-Z$-]*")
_LAYOUT = "Write a word and its tag on each line, with a tab between."
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's ranges and empty nodes


class Sentence(Example, frozen=True, kw_only=True):
    """With no `words`, its text is yet to be split."""

    words: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    @property
    def target(self) -> str:
        return " ".join(self.tags)


def sentence(words: Sequence[str], tags: Sequence[str], line: int) -> Sentence:
    return Sentence(" ".join(words), words=tuple(map(str, words)), tags=tuple(map(str, tags)), line=line)


def has_word_rows(table: Table, words: int) -> bool:
    profile = table.profile(words)
    return (
        bool(profile.cells)
        and not profile.structures
        and sum(" " in cell for cell in profile.cells)
        <= max(0.1 * len(profile.cells), len(profile.cells) > 3)
    )


def conll_columns(table: Table, given: Chosen, *, labelled: bool) -> Steps[tuple[Chosen, set[int]]]:
    """The columns of words and of tags, which have no names; and the lines that hold no word."""
    width = len(table.names)
    numbered = width > 1 + labelled and all(
        re.fullmatch(r"\d+([-.]\d+)?", row.cells[0]) for row in table.rows
    )
    word = int(numbered) if given.text is None else given.text
    tag = given.label if labelled else None
    if (
        given.text is None
        and tag in (None, 0)
        and width == 2
        and _has_entity_tags(table, 0)
        and any("-" in cell for cell in table.column(0))
        and not _has_entity_tags(table, 1)
    ):
        word, tag = 1, 0 if labelled else None  # as MIT's movie and restaurant sets are written
        yield Notice(f"{table.name}: the tags are in the first column, and the words in the second.", False)
    if labelled and sum(bool(_SLASHED.fullmatch(cell)) for cell in table.column(word)) > len(table.rows) / 2:
        raise ClozelabError(f"{table.name} has words written as word/TAG, which is not read. {_LAYOUT}")
    if labelled and tag is None:
        if word + 1 >= width:
            raise ClozelabError(f"{table.name} has no tags. {_LAYOUT}")
        tag = yield from _entity_column(table, range(word + 1, width))
        if tag is None:
            tag = _UPOS if numbered and width == _CONLLU_COLUMNS else width - 1
            if (
                width > 2
                and not numbered
                and len(set(table.column(tag))) == len(table.rows) == table.rows[-1].line > 2
            ):
                raise ClozelabError(
                    f"{table.name} has no tags: nothing in its last column repeats. {_LAYOUT}"
                )
    left_out = {row.line for row in table.rows if numbered and _NOT_A_WORD.fullmatch(row.cells[0])}
    return Chosen(word, label=tag), left_out


def _has_entity_tags(table: Table, index: int) -> bool:
    return are_entity_tags(map(tidy_tag, set(table.column(index))))


def _entity_column(table: Table, among: range) -> Steps[int | None]:
    """The last with entity tags, unless its few entities only lie inside those of the one before."""
    found = [at for at in among if _has_entity_tags(table, at)]
    if len(found) < 2:
        return found[0] if found else None
    before, last = (table.column(at) for at in found[-2:])
    are_chunks = any(tag.endswith("-NP") for tag in before)  # as in CoNLL-2003
    is_nested = all(outer != "O" for outer, inner in zip(before, last, strict=True) if inner != "O")
    chosen = found.pop(-2 if is_nested and not are_chunks else -1)
    yield Notice(
        f"{table.name}: the tags are taken from {table.quoted([chosen])}, and not from "
        f"{table.quoted(found)}. Choose the label column to change that{hint('label_column')}.",
        warning=False,
    )
    return chosen


def starts_of(table: Table, chosen: Chosen) -> set[int]:
    """The lines on which sentences begin: where a sentence's id changes, or else after an empty row."""
    ids = [at for at in chosen.others(table) if plain_name(table.names[at]).startswith("sent")]
    if not ids:
        return {row.line for before, row in pairwise(table.rows) if row.line > before.line + 1}
    named = [row for row in table.rows if row.cells[ids[0]]]  # it may stand only beside the first word
    return {row.line for before, row in pairwise(named) if row.cells[ids[0]] != before.cells[ids[0]]}


def sentences_of(table: Table, chosen: Chosen, starts: set[int], left_out: set[int]) -> Steps[list[Sentence]]:
    word, tag = chosen.text, chosen.label
    assert word is not None
    if sum(" " in row.cells[word] for row in table.rows) > len(table.rows) / 2:
        raise ClozelabError(f"{table.name} has a whole text on each line, and not a word.")
    groups: list[list[Row]] = [[]]
    for row in table.rows:
        groups += [[]] if row.line in starts and groups[-1] else []
        if row.line in left_out:
            continue
        if tag is not None and not row.cells[tag]:
            raise table.fault(row.line, f"the word “{row.cells[word]}” has no tag.")
        groups[-1].append(row)
    if not groups[0]:
        raise ClozelabError(f"{table.name} has no sentences.")
    if len(groups) == 1 and len(groups[0]) > _LONGEST_LIKELY:
        yield Notice(
            f"{table.name}: nothing marks where a sentence ends, so its {len(groups[0]):,} words are one "
            "example. Put an empty line after each sentence."
        )
    return [
        sentence(
            [row.cells[word] for row in rows],
            [] if tag is None else [row.cells[tag] for row in rows],
            rows[0].line,
        )
        for rows in groups
        if rows
    ]
