"""Two files that match line by line: sources and targets, or texts and labels."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from core.data.files.cells import cell_of
from core.data.files.opening import read_table
from core.data.files.sources import files_of, is_table_name, source_name
from core.data.files.table import Row, Table, plain_name
from core.data.files.text import read_text
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.jobs.wording import counted

LAYOUT = "two files that match line by line"


def lines_table(source: Path, names: tuple[str, str], encoding: str | None) -> Steps[Table]:
    """Each line is a cell, whatever is in it."""
    sides, encodings = [], set()
    for path in files_of(source):
        text = yield from read_text(path, encoding)
        sides.append(text.lines)
        encodings.add(text.encoding)
    filled = [len("\n".join(lines).rstrip().split("\n")) for lines in sides]
    if max(filled) > min(map(len, sides)):  # an empty line at the end may be a text with no label
        raise _uneven(source, filled, "line")
    pairs = enumerate(zip(*sides, strict=False), 1)
    rows = [Row(line, list(map(cell_of, cells))) for line, cells in pairs if "".join(cells).strip()]
    shared = encodings.pop() if len(encodings) == 1 else None
    return Table(source.with_name(source_name(source)), names, rows, LAYOUT, encoding=shared)


def labelled_table(
    source: Path, names: tuple[str, str], known_names: Collection[str], options: ReadOptions
) -> Steps[Table]:
    """Texts and their labels, each as plain lines or as a table."""
    if any(map(is_table_name, files_of(source))):
        return (yield from _side_by_side(source, names, known_names, options))
    table = yield from lines_table(source, names, options.encoding)
    is_named = all(plain_name(cell) in known_names for row in table.rows[:1] for cell in row.cells)
    header = is_named if options.header is None else options.header
    return replace(table, rows=table.rows[header:], has_header=header)


def _side_by_side(
    source: Path, names: tuple[str, str], known_names: Collection[str], options: ReadOptions
) -> Steps[Table]:
    sides = list[Table]()
    for path, name in zip(files_of(source), names, strict=True):
        side = yield from read_table(path, known_names, options, one_column=True)
        # pandas writes an index first, so the last column is the one that the file is for.
        is_named = side.has_header and (
            len(side.names) > 1 or any(side.names[0] in each.names for each in sides)
        )
        sides.append(side if is_named else replace(side, names=(*side.names[:-1], name)))
    texts, labels = sides
    if len(texts.rows) != len(labels.rows):
        raise _uneven(source, [len(side.rows) for side in sides], "row")
    own = [at for at, name in enumerate(labels.names) if name not in texts.names]
    rows = []
    for first, second in zip(texts.rows, labels.rows, strict=True):
        cells = dict(zip(texts.names, first.cells, strict=True))
        for name, cell in zip(labels.names, second.cells, strict=True):
            if cells.get(name, cell) != cell:
                raise labels.fault(
                    second.line, f"“{name}” is not as in {texts.name}. The two files must match row by row."
                )
        rows.append(Row(first.line, [*first.cells, *(second.cells[at] for at in own)]))
    both = (*texts.names, *(labels.names[at] for at in own))
    return replace(texts, path=source.with_name(source_name(source)), names=both, rows=rows, format=LAYOUT)


def _uneven(source: Path, counts: list[int], unit: str) -> ClozelabError:
    first, second = files_of(source)
    return ClozelabError(
        f"{first.name} has {counted(counts[0], unit)} and {second.name} has {counts[1]:,}. Parallel files "
        f"must match {unit} by {unit}."
    )
