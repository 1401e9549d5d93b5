"""Texts from a table with a word in each row, as corpora of reading times are kept."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

from core.data.files.cells import is_nested
from core.data.files.table import Row, Table
from core.data.probe_sets.items import Item, WordRow
from core.jobs.events import Notice, Steps
from core.jobs.mentions import hint

_TEXTS = ("item", "story", "text", "passage", "article", "document", "doc", "sentence", "sent")
_ITEMS = tuple(name + end for name in _TEXTS for end in ("", "id", "number", "num", "no", "nr"))
_POSITIONS = ("zone", "position", "wordposition", "wordnumber", "wordnum", "wordno", "wordnr", "wordindex")
_WORDS = ("word", "token")
_READERS = tuple(
    name + end for name in ("subject", "subj", "participant", "reader", "worker") for end in ("", "id")
)
# They mark a header, so they leave out common words, which may be the answer in a first row.
WORD_ROW_NAMES = frozenset((*_WORDS, *_ITEMS, *_POSITIONS)) - {*_TEXTS[1:], "position"}


def word_columns(table: Table, given: Mapping[str, int]) -> Steps[dict[str, int] | None]:
    """The word's column; and those of its item and its position there, if there are any."""
    chosen = dict(given)

    def take(role: str, names: Sequence[str]) -> None:
        named = table.named(names, (at for at in range(len(table.names)) if at not in chosen.values()))
        if role not in chosen and (filled := [at for at in named if table.profile(at).cells]):
            chosen[role] = filled[0]

    take("word", _WORDS)
    take("position", _POSITIONS)
    if {"word", "item"} & {*given}:
        if "word" not in chosen:
            raise table.fault(
                table.rows[0].line, f"choose the column with the word too{hint('word_column')}."
            )
    elif "word" not in chosen or not _holds_words(table, chosen):
        return None
    take("item", _ITEMS)
    if "group" in chosen and _groups_are_of_words(table, chosen):
        del chosen["group"]
    if not ("word" in given or {"item", "position"} & {*chosen} or _after_empty_rows(table)):
        yield Notice(
            f"{table.name}: nothing says which words make a text, so each is scored alone. To score them in "
            f"context, choose the column of words{hint('word_column')}, and that of "
            f"items{hint('item_column')}."
        )
        return None
    return chosen


def _holds_words(table: Table, chosen: Mapping[str, int]) -> bool:
    """Beside a sentence, a word is its target, unless the sentence comes again for each of its words."""
    profiles = [table.profile(at) for at in range(len(table.names)) if at != chosen["word"]]
    has_sentences = any(
        each.holds_prose and not ("position" in chosen and len(each.cells) > 0.7 * each.words * each.distinct)
        for each in profiles
    )
    return not has_sentences and not table.profile(chosen["word"]).structures


def _groups_are_of_words(table: Table, chosen: Mapping[str, int]) -> bool:
    """Whether the groups belong to words, as parts of speech do, and not to whole texts."""
    rows = [
        tuple(row.cells[chosen[role]] if role in chosen else "" for role in ("item", "position", "group"))
        for row in table.rows
    ]
    if "position" in chosen and len(set(rows)) > len({row[:2] for row in rows}) and "item" in chosen:
        return False
    changes = sum(a[0] == b[0] and "" != a[2] != b[2] != "" for a, b in pairwise(rows))
    return changes > len(rows) / 3


def _after_empty_rows(table: Table) -> set[int]:
    return {row.line for before, row in pairwise(table.rows) if row.line > before.line + 1}


def read_word_rows(table: Table, chosen: Mapping[str, int], group: str) -> Iterator[Item | tuple[int, str]]:
    """The items; and for a row that gives no word, its line and why."""
    word = chosen["word"]
    others = [(at, name) for at, name in enumerate(table.names) if at != word]
    for rows in _texts(table, chosen):
        words, own, last = list[str](), list[WordRow](), None
        for position, row in rows:
            if not (cell := row.cells[word]) or is_nested(cell):
                yield row.line, "with no word"
                continue
            if position != last:
                words.append(" ".join(cell.split()))
            elif words[-1] != " ".join(cell.split()):  # one row for each reader is fine, if they agree
                raise table.fault(
                    row.line,
                    f"“{cell}” and “{words[-1]}” have the same place in one text. Choose the column that "
                    f"tells the texts apart{hint('item_column')}.",
                )
            last = position
            own.append(WordRow(row.line, len(words) - 1, tuple((name, row.cells[at]) for at, name in others)))
        if words:
            named = str(rows[0][1].cells[chosen["group"]]) if "group" in chosen else ""
            yield Item(
                (" ".join(words),), (), named or group, table.name, own[0].line, tuple(words), tuple(own)
            )


def _texts(table: Table, chosen: Mapping[str, int]) -> Iterator[list[tuple[float, Row]]]:
    """Each text's rows in their order, with their positions."""
    texts = defaultdict[object, list[tuple[float, Row]]](list)
    has_items, is_placed = "item" in chosen, "position" in chosen
    starts = set() if has_items or is_placed else _after_empty_rows(table)
    run, last, last_key, reader = 0, 0.0, ("", ""), ""
    readers = [] if is_placed else table.named(_READERS)  # with no positions, each one's rows are a text
    for number, row in enumerate(table.rows):
        position = _position(table, row, chosen["position"]) if is_placed else number
        item, group = (row.cells[chosen[role]] if role in chosen else "" for role in ("item", "group"))
        key = (item or last_key[0], group or last_key[1])  # it may stand only beside the first word
        # Only with both an item and a position can a row stand anywhere in the file.
        if not (has_items and is_placed):
            before, reader = reader, "".join(row.cells[at] for at in readers)
            run += key != last_key or position < last or row.line in starts or reader != before
        texts[key, run].append((position, row))
        last, last_key = position, key
    return (sorted(rows, key=lambda each: each[0]) for rows in texts.values())


def _position(table: Table, row: Row, index: int) -> float:
    with suppress(ValueError):
        if math.isfinite(position := float(row.cells[index].replace(",", "."))):
            return position
    raise table.fault(
        row.line, f"“{table.names[index]}” holds “{row.cells[index][:20]}”, and not the word's position."
    )
