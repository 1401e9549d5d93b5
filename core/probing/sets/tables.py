"""A test set's scores as tidy tables: one row for each item, or for each word."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

from core.data.files.writing import save_table
from core.data.probe_sets.items import Item, ProbeSet, SetKind
from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.jobs.requests import request_for
from core.probing.sets.results import ItemScore, Words
from core.probing.sets.tally import bits, is_right

Scores: TypeAlias = Mapping[int, ItemScore]
Record: TypeAlias = dict[str, Any]


def _about(place: int, item: Item) -> Record:
    return {"item": place + 1, "file": item.file, "line": item.line, "group": item.group}


def _word(word: str, value: float | None) -> Record:
    return {"word": word, "log_probability": value, "surprisal_bits": None if value is None else bits(value)}


def _words(words: Words) -> Iterator[Record]:
    return map(_word, *words)


def _row_records(probe_set: ProbeSet, scores: Scores) -> Iterator[Record]:
    """For tables with a word in each row: those rows, in their order and with their other columns."""
    items, records = probe_set.items, list[Record]()
    files = {name: number for number, name in enumerate(dict.fromkeys(item.file for item in items))}
    columns = dict.fromkeys(name for item in items for name, _ in item.rows[0].cells)
    for place, score in scores.items():
        item = items[place]
        values = score.words[0].log_probabilities if score.words else None
        for row in item.rows:
            value, cells = values[row.word] if values else None, dict(row.cells)
            record = _about(place, item) | {"line": row.line, "position": row.word + 1}
            record |= _word(item.words[row.word], value)
            for name in columns:
                is_taken = name in record or name in ("model", "text", "words")
                record[f"input_{name}" if is_taken else name] = str(cells.get(name, ""))
            records.append(record)
    yield from sorted(records, key=lambda each: (files[each["file"]], each["line"]))


def item_records(probe_set: ProbeSet, scores: Scores) -> Iterator[Record]:
    """In the files' order. An item that the model could not score has None."""
    if probe_set.has_word_rows:
        for each in _row_records(probe_set, scores):
            yield each | {"text": each["word"], "words": [_word(each["word"], each["log_probability"])]}
        return
    for place, score in sorted(scores.items()):
        item, values = probe_set.items[place], score.log_probabilities or (None, None)
        right = is_right(probe_set.kind, score)
        correct, record = None if math.isnan(right) else bool(right), _about(place, item)
        if probe_set.kind is SetKind.PAIRS:
            record |= {"good_text": item.texts[0], "bad_text": item.texts[1]}
            yield record | {"good": values[0], "bad": values[1], "correct": correct}
        elif probe_set.kind is SetKind.CLOZE:
            record |= {"text": item.texts[0], "answers": list(item.answers), "rank": score.rank}
            yield record | {"log_probability": values[0], "correct": correct}
        else:
            words = [each for own in score.words for each in _words(own)]
            yield record | {"text": item.texts[0], "log_probability": values[0], "words": words}


def word_records(probe_set: ProbeSet, scores: Scores) -> Iterator[Record]:
    if probe_set.has_word_rows:
        yield from _row_records(probe_set, scores)
        return
    for place, score in sorted(scores.items()):
        about = _about(place, probe_set.items[place])
        for sentence, words in zip(("good", "bad"), score.words, strict=False):
            side = {"sentence": sentence} if probe_set.kind is SetKind.PAIRS else {}
            yield from (about | side | {"position": n} | each for n, each in enumerate(_words(words), 1))


def check_has_words(probe_set: ProbeSet) -> None:
    if probe_set.kind is SetKind.CLOZE:
        raise ClozelabError(
            "Only pairs and plain sentences are scored word by word, and these are cloze items."
        )


def save_scores(
    path: Path, probe_set: ProbeSet, models: Sequence[tuple[str, Scores]], *, by_word: bool
) -> Job:
    if by_word:
        check_has_words(probe_set)
    read = word_records if by_word else item_records
    records = ({"model": name} | each for name, scores in models for each in read(probe_set, scores))
    first = next(records, None)
    if first is None:
        raise ClozelabError("Nothing has been scored, so there is no table to save.")
    names = [name for name in first if name != "words"]
    yield from save_table(
        path, names, ([_cell(each[name]) for name in names] for each in chain([first], records))
    )


def _cell(value: Any) -> str | float:
    cell: str | float = math.nan if value is None else "|".join(value) if isinstance(value, list) else value
    return cell


SaveScoresRequest = request_for(save_scores)
