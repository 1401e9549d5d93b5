"""Several files, each read by itself, as one set of examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from core.data.examples import Example, LabelledData
from core.data.files.sources import source_name
from core.data.files.table import Line, Row, Table
from core.data.forms.form import DataForm
from core.data.labels.names import counts_in_order
from core.jobs.errors import ClozelabError
from core.jobs.wording import distinct_names


def check_alike(first: LabelledData, other: LabelledData) -> None:
    if bool(first.found.pair) != bool(other.found.pair):
        raise ClozelabError(
            f"One of {source_name(first.source)} and {source_name(other.source)} has pairs of texts, and the "
            "other does not."
        )


def joined(parts: Sequence[LabelledData], form: DataForm) -> LabelledData:
    first, names = parts[0], [source_name(part.path) for part in parts]
    if len(set(names)) < len(names):
        names = [str(part.path) for part in parts]
    examples, rows, before = list[Example](), list[Row](), 0
    columns = [_columns(part, first) for part in parts]
    every = list(dict.fromkeys(name for own in columns for name in own))
    for part, file, own in zip(parts, names, columns, strict=True):
        check_alike(first, part)
        examples += [each.changed(line=Line.of(file, each.line, before)) for each in part.examples]
        for row in part.table.rows if part.table else ():
            cells = dict(zip(own, row.cells, strict=True))
            rows.append(
                Row(Line.of(file, row.line, before), [file, *(cells.get(name, "") for name in every)])
            )
        before = max(examples[-1].line, rows[-1].line if rows else 0)
    table = None
    if first.table and all(columns):
        is_same = all(own == every for own in columns)
        table = Table(
            first.path.with_name(source_name(tuple(part.path for part in parts))),
            tuple(distinct_names([*every, "file"])[-1:] + every),
            rows,
            first.table.format,
            unit=first.table.unit.replace("file", "row"),
            bookkeeping=frozenset({0, *(at + 1 for at in first.table.bookkeeping)}),
            flags=tuple(at + 1 for at in first.table.flags if is_same),
        )
    counts = sum((Counter(part.label_counts) for part in parts), Counter[str]())
    data = replace(
        first,
        examples=tuple(examples),
        label_counts=counts_in_order(counts),
        table=table,
        unused=tuple(dict.fromkeys(name for part in parts for name in part.unused)),
        more=tuple(part.path for part in parts[1:]),
    )
    return form.reconciled(data)


def _columns(part: LabelledData, first: LabelledData) -> list[str]:
    """Its texts and labels go under the names that the first file has for them."""
    usual = {own: name for own, name in zip(part.found.columns, first.found.columns, strict=True) if name}
    return [
        usual.get(name) or (f"{name} (not used)" if name in usual.values() else name)
        for name in (part.table.names if part.table else ())
    ]
