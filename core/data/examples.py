"""Labelled texts, read from a table."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from core.data.columns import KNOWN_NAMES, Columns, choose_columns
from core.data.labels import in_order, is_missing, usual_spellings
from core.data.tables import Table, read_table
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Notice, Progress, Steps
from core.jobs.wording import counted, listed


class Example(NamedTuple):
    text: str
    label: str
    pair: str | None = None


@dataclass(frozen=True)
class TableRead(Event):
    """Comes before the columns are chosen, so that the user can choose them if detection fails."""

    table: Table


@dataclass(frozen=True)
class LabelledData(Event):
    path: Path
    examples: tuple[Example, ...]
    columns: Columns  # as they were found
    label_counts: dict[str, int]


def read_examples(path: Path, columns: Columns, *, borrowed: bool = False) -> Steps[LabelledData]:
    """`borrowed` columns were chosen for another file, so this one may lack them."""
    yield Progress(f"Reading {path.name}")
    table = yield from read_table(path, KNOWN_NAMES, columns.header)
    yield TableRead(table)
    try:
        text, pair, label = choose_columns(table, columns)
    except ClozelabError:
        if not borrowed:
            raise
        text, pair, label = choose_columns(table, Columns(pair="" if columns.pair == "" else None))
        yield Notice(
            f"{path.name} has other columns, so its text is taken from “{table.names[text]}” "
            f"and its label from “{table.names[label]}”."
        )

    def is_whole(cells: list[str]) -> bool:
        return bool(cells[text] and (pair is None or cells[pair])) and not is_missing(cells[label])

    whole = [row.cells for row in table.rows if is_whole(row.cells)]
    if not whole:
        raise ClozelabError(f"{path.name} has no row with both a text and a label.")
    if len(whole) < len(table.rows):
        lines = [row.line for row in table.rows if not is_whole(row.cells)]
        yield Notice(
            f"{path.name}: skipped {counted(len(lines), 'row')} with no text or no label "
            f"(line {listed(lines)})."
        )

    spelling = usual_spellings(cells[label] for cells in whole)
    merged = [f"{other} → {usual}" for other, usual in spelling.items() if other != usual]
    if merged:
        yield Notice(f"{path.name}: some labels were read as the same ({listed(merged)}).", warning=False)
    examples = tuple(
        Example(cells[text], spelling[cells[label]], None if pair is None else cells[pair]) for cells in whole
    )
    counts = Counter(example.label for example in examples)
    lone = [name for name, count in counts.items() if count == 1]
    if lone and len(examples) >= 10 and len(lone) <= len(examples) / 2:
        yield Notice(f"{path.name}: only one row has the label {listed(lone)}. Is it a typo, or a total?")
    found = Columns(
        table.names[text], "" if pair is None else table.names[pair], table.names[label], table.has_header
    )
    return LabelledData(path, examples, found, {name: counts[name] for name in in_order(counts)})
