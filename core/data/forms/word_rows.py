"""Sentences from a table that has a row for each word."""

from collections.abc import Sequence
from itertools import pairwise

from core.data.examples import Example
from core.data.files.table import Row, Table, plain_name
from core.data.forms.columns import Chosen
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps

_LONGEST_LIKELY = 300  # words in a sentence


def sentence(words: Sequence[str], tags: Sequence[str], line: int) -> Example:
    return Example(" ".join(words), words=tuple(map(str, words)), tags=tuple(map(str, tags)), line=line)


def has_word_rows(table: Table, words: int) -> bool:
    profile = table.profile(words)
    return (
        bool(profile.cells)
        and not profile.structures
        and sum(" " in cell for cell in profile.cells) < 0.1 * len(profile.cells)
    )


def starts_of(table: Table, chosen: Chosen) -> set[int]:
    """The lines on which sentences begin: where a sentence's id changes, or else after an empty row."""
    ids = [at for at in chosen.others(table) if plain_name(table.names[at]).startswith("sent")]
    if not ids:
        return {row.line for before, row in pairwise(table.rows) if row.line > before.line + 1}
    named = [row for row in table.rows if row.cells[ids[0]]]  # it may stand only beside the first word
    return {row.line for before, row in pairwise(named) if row.cells[ids[0]] != before.cells[ids[0]]}


def sentences_of(table: Table, chosen: Chosen, starts: set[int], left_out: set[int]) -> Steps[list[Example]]:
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
