"""Works out which columns of a table hold the text, the second text and the label."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.data.tables import Table, is_number, plain_name
from core.jobs.errors import ClozelabError
from core.jobs.wording import listed

# Each in order of preference.
_TEXT_NAMES = ("text", "sentence", "review", "reviewtext", "tweet", "comment", "content", "message", "body")
_LABEL_NAMES = ("label", "labels", "goldlabel", "class", "category", "sentiment", "target", "topic", "intent")
_PAIR_NAMES = (
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("text1", "text2"),
    ("texta", "textb"),
    ("question1", "question2"),
    ("question", "sentence"),
)
_ID_NAMES = ("id", "idx", "index", "indexid")
KNOWN_NAMES = frozenset(
    (*_TEXT_NAMES, *_LABEL_NAMES, *_ID_NAMES, *(name for pair in _PAIR_NAMES for name in pair))
)
_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Columns:
    """Columns by name or number. What is None is detected; a `pair` of "" means that there is none."""

    text: str | None = None
    pair: str | None = None
    label: str | None = None
    header: bool | None = None


def choose_columns(table: Table, wanted: Columns) -> tuple[int, int | None, int]:
    """The text, pair and label columns."""
    text, pair, label = (
        table.find(name) if name else None for name in (wanted.text, wanted.pair, wanted.label)
    )
    given = [index for index in (text, pair, label) if index is not None]
    if len(set(given)) < len(given):
        raise ClozelabError("The text, second text and label must be different columns.")
    free = {
        plain_name(name): index
        for index, name in reversed(list(enumerate(table.names)))
        if index not in given
    }
    if text is None and wanted.pair is None:
        both = (
            (free[first], free[second]) for first, second in _PAIR_NAMES if first in free and second in free
        )
        text, pair = next(both, (None, None))
    if text is None:
        text = next((free[name] for name in _TEXT_NAMES if name in free), None)
    if label is None:
        label = next((free[name] for name in _LABEL_NAMES if name in free), None)

    def open_columns() -> list[int]:
        named_id = {index for name, index in free.items() if name in _ID_NAMES}
        return [index for index in range(len(table.names)) if index not in {text, pair, label, *named_id}]

    if label is None:
        label = _only_one(table, "label", _like_labels(table, open_columns()))
    if text is None:
        text = _only_one(table, "text", _like_texts(table, open_columns()))
    return text, pair, label


def _sample(table: Table, index: int) -> list[str]:
    rows = table.rows[:: max(1, len(table.rows) // _SAMPLE_ROWS)]
    return [row.cells[index] for row in rows if row.cells[index]]


def _mean_length(cells: Sequence[str]) -> float:
    return sum(map(len, cells)) / len(cells)


def _like_labels(table: Table, indices: Sequence[int]) -> list[int]:
    """Columns with a few values that repeat; or, in a table too small to tell, with short ones."""
    samples = {index: cells for index in indices if (cells := _sample(table, index))}
    if len(samples) == 2 and len(table.names) == 2:
        return [min(samples, key=lambda index: (len(set(samples[index])), _mean_length(samples[index])))]
    repeating = [index for index, cells in samples.items() if 1 < len(set(cells)) <= len(cells) / 2]
    short = [index for index in repeating or samples if _mean_length(samples[index]) <= 30]
    return short or repeating


def _like_texts(table: Table, indices: Sequence[int]) -> list[int]:
    samples = {index: cells for index in indices if (cells := _sample(table, index))}
    lengths = {
        index: _mean_length(cells) for index, cells in samples.items() if not all(map(is_number, cells))
    }
    longest = max(lengths.values(), default=0)
    return [index for index, length in lengths.items() if length > longest / 2]


def _only_one(table: Table, role: str, candidates: Sequence[int]) -> int:
    if len(candidates) == 1:
        return candidates[0]
    names = [table.names[index] for index in candidates] or table.names
    raise ClozelabError(
        f"{table.path.name}: it is not clear which column holds the {role} ({listed(names)}). "
        f"Choose the {role} column; a command takes it as --{role}-column."
    )
