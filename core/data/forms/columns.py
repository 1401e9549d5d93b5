"""Works out which columns of a table hold the text, the second text and the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, TypeAlias

from core.data.files.tables import Table, is_number, plain_name
from core.jobs.errors import ClozelabError
from core.jobs.wording import listed

Target: TypeAlias = Literal["classes", "numbers", "texts"]

# Each in order of preference.
_TEXT_NAMES = (
    "text",
    "sentence",
    "review",
    "reviewtext",
    "tweet",
    "comment",
    "content",
    "message",
    "body",
    "article",
    "document",
    "prompt",
)
_SOURCE_NAMES = ("source", "input", "src", "mr")  # in other tasks, "source" says where a text came from
_CLASS_NAMES = ("label", "labels", "goldlabel", "class", "category", "sentiment", "target", "topic", "intent")
_LABEL_NAMES: dict[Target, tuple[str, ...]] = {
    "classes": _CLASS_NAMES,
    "numbers": ("label", "score", "similarity", "similarityscore", "rating", "target", "value"),
    "texts": ("target", "output", "tgt", "ref", "reference", "summary", "translation", *_CLASS_NAMES),
}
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
    (
        *_TEXT_NAMES,
        *_SOURCE_NAMES,
        *chain(*_LABEL_NAMES.values()),
        *_ID_NAMES,
        *(name for pair in _PAIR_NAMES for name in pair),
    )
)
_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Columns:
    """Columns by name or number. What is None is detected; a `pair` of "" means that there is none."""

    text: str | None = None
    pair: str | None = None
    label: str | None = None
    header: bool | None = None


def choose_columns(
    table: Table, wanted: Columns, target: Target | None
) -> tuple[int, int | None, int | None]:
    """The text, pair and label columns. With no `target`, no label is needed."""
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
    if text is None and wanted.pair is None and target != "texts":
        both = (
            (free[first], free[second]) for first, second in _PAIR_NAMES if first in free and second in free
        )
        text, pair = next(both, (None, None))
    if text is None:
        names = (*_TEXT_NAMES, *(_SOURCE_NAMES if target == "texts" else ()))
        text = next((free[name] for name in names if name in free), None)
    if label is None:
        label = next((free[name] for name in _LABEL_NAMES[target or "classes"] if name in free), None)

    def open_columns() -> list[int]:
        named_id = {index for name, index in free.items() if name in _ID_NAMES}
        return [index for index in range(len(table.names)) if index not in {text, pair, label, *named_id}]

    if label is None and target == "texts":
        # With nothing else to go by, the source comes before its target.
        others = open_columns()
        if len(others) == 2 and text is None:
            text = others.pop(0)
        label = _only_one(table, "label", others)
    elif label is None and target:
        like = _like_numbers if target == "numbers" else _like_labels
        label = _only_one(table, "label", like(table, open_columns()))
    if text is None:
        texts = _like_texts(table, open_columns())
        if len(texts) == 2 and wanted.pair is None and not table.has_header and len(table.names) <= 3:
            pair = texts.pop()
        text = _only_one(table, "text", texts)
    return text, pair, label if target else None


def _like_numbers(table: Table, indices: Sequence[int]) -> list[int]:
    samples = {index: cells for index in indices if (cells := _sample(table, index))}
    return [index for index, cells in samples.items() if sum(map(is_number, cells)) > 0.9 * len(cells)]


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
