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
from core.probing.sets.results import ItemScore, Words
from core.probing.sets.tally import bits, is_right

Scores: TypeAlias = Mapping[int, ItemScore]
Record: TypeAlias = dict[str, Any]


def _about(place: int, item: Item) -> Record:
    return {"item": place + 1, "file": item.file, "line": item.line, "group": item.group}


def _words(words: Words) -> Iterator[Record]:
    for word, value in zip(*words, strict=True):
        yield {"word": word, "log_probability": value, "surprisal_bits": bits(value)}


def item_records(probe_set: ProbeSet, scores: Scores) -> Iterator[Record]:
    """In the files' order. An item that the model could not score has None."""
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
