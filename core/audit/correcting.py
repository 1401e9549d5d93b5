"""Corrections to a file's labels, and the copy of the file that has them."""

from collections.abc import Sequence
from pathlib import Path

from core.data.examples import LabelledData
from core.data.files.cells import Typed, as_it_was, cell_of, structure_of, typed_cell
from core.data.files.sources import files_of
from core.data.files.table import Table
from core.data.files.writing import check_table_target, write_table
from core.data.forms.label_sets import joiner_in, labels_of
from core.data.labels.names import label_key
from core.data.labels.one_hot import flag_labels, is_set
from core.data.labels.several import labels_in, split_label
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.jobs.wording import counted
from core.storage.corrections import Corrections


def corrections_of(data: LabelledData, checksum: str) -> Corrections:
    return Corrections(checksum, str(data.found.label), str(data.path.absolute()))


def changes_in(data: LabelledData, corrections: Corrections) -> dict[int, tuple[str, ...]]:
    """By line, without the rows that were accepted as they are."""
    decided = ((each, corrections.labels.get(each.line)) for each in data.examples)
    return {each.line: own for each, own in decided if own is not None and {*own} != {*labels_of(each)}}


def save_corrected(data: LabelledData, changes: dict[int, tuple[str, ...]], out: Path) -> Job:
    """Every row and every other column is kept. It does not yield until the file is whole."""
    table = data.table
    assert table
    assert data.found.label
    check_table_target(out)
    if any(out.resolve().is_relative_to(path.resolve()) for path in files_of(data.path)):
        raise ClozelabError(f"Corrections never go into {table.name} itself. Choose a new file for them.")
    column, joiner = table.find(data.found.label), ""
    if any(len(labels) > 1 for labels in changes.values()) or data.found.skip_labels:
        joiner = "" if data.found.whole_labels else joiner_in(table, column)
    left_out, rows = set(map(label_key, data.found.skip_labels)), []
    for row in table.rows:
        cells = list(row.cells)
        if (labels := changes.get(row.line)) is not None:
            before = (part for each in labels_in(cells[column]) or () for part in split_label(each, joiner))
            labels += tuple(each for each in before if label_key(each) in left_out)  # they were not judged
            cells[column] = _label_cell(table, column, cells[column], labels, joiner)
            for at, name in flag_labels(table, table.flags).items():
                cells[at] = _flag_cell(cells[at], wanted=name in labels)
        rows.append(cells[: -1 if table.flags else None])
    names = table.names[: -1 if table.flags else None]
    write_table(out, names, rows, guard=False, header=table.has_header)
    yield Notice(f"Saved {out}, with {counted(len(changes), 'corrected row')}.", warning=False)


def _label_cell(table: Table, column: int, old: str, labels: Sequence[str], joiner: str) -> str:
    """In the form that the column has: lists, numbers or text."""
    profile = table.profile(column)
    is_numbered = any(isinstance(each, Typed) and type(each.value) is int for each in profile.cells[:20])
    if profile.structures or structure_of(old) is not None:
        is_numbered = any(type(item) is int for each in profile.structures for item in each)
        return cell_of([int(each) if is_numbered and each.isdecimal() else each for each in labels])
    text = (joiner or "|").join(labels)
    return typed_cell(int(text)) if is_numbered and text.removeprefix("-").isdecimal() else text


def _flag_cell(old: str, *, wanted: bool) -> str:
    value = as_it_was(old)
    if is_set(old) == wanted:
        return old
    if isinstance(value, str):
        return str(wanted) if value.isalpha() else str(int(wanted))
    return typed_cell(int(wanted) if value is None else type(value)(wanted))
