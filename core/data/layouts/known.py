"""The table of layouts. Each knows its own files, and says what their columns mean."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from core.data.files.cells import Unlabelled, cell_of, is_nested
from core.data.files.table import Row, Table, indented_in
from core.data.layouts import label_studio
from core.jobs.events import Steps

_INSTRUCTIONS, _INPUTS = ("instruction", "prompt", "question"), ("input", "context")


class Layout(NamedTuple):
    title: str
    fits: Callable[[Table], bool]
    arrange: Callable[[Table, bool], Steps[Table]]  # told whether labels are wanted
    form: str | None = None  # the name of the only form that it matters to


def _is_doccano(table: Table) -> bool:
    return {"text", "Comments"} <= set(table.names) or table.names[:3] == ("id", "data", "label")


def _from_doccano(table: Table, _labelled: bool) -> Steps[Table]:
    yield from ()
    return replace(table, bookkeeping=frozenset(table.named(("comments", "relations"))))


def _is_prodigy(table: Table) -> bool:
    verdicts = {cell for index in table.named(["answer"]) for cell in table.profile(index).cells}
    return (
        "text" in table.names
        and bool(verdicts)
        and verdicts <= {"accept", "reject", "ignore"}
        and bool(table.named(("label", "spans", "accept")))
    )


def _from_prodigy(table: Table, labelled: bool) -> Steps[Table]:
    """A label or a span there is only a proposal, until the annotator accepts it."""
    yield from ()
    (verdict,), answers = table.named(["answer"]), table.named(("accept", "spans", "label"))[:1]
    refused = Unlabelled.because("that the annotator rejected or ignored")
    rows = [
        row
        if row.cells[verdict] == "accept" or not labelled
        else Row(row.line, [refused if index in answers else cell for index, cell in enumerate(row.cells)])
        for row in table.rows
    ]
    own = {
        verdict,
        *table.named(("tokens", "options")),
        *(n for n, name in enumerate(table.names) if name[0] == "_"),
    }
    return replace(table, rows=rows, answers=tuple(answers), bookkeeping=frozenset(own))


def _has_instructions(table: Table) -> bool:
    return bool(table.named(["instruction"]) or (table.named(_INSTRUCTIONS) and table.named(_INPUTS)))


def _from_instructions(table: Table, _labelled: bool) -> Steps[Table]:
    """The source is the instruction, and after an empty line its input, if it has one."""
    yield from ()
    parts = [table.named(_INSTRUCTIONS)[0], *table.named(_INPUTS)]
    if len(parts) == 1:
        return replace(table, source=parts[0])
    rows = []
    for row in table.rows:
        cells = [row.cells[index] for index in parts]
        # A list stays one, so that it is refused as a text.
        source = next(filter(is_nested, cells), None) or cell_of(
            "\n\n".join(filter(None, (indented_in(table, row, index) for index in parts)))
        )
        rows.append(Row(row.line, [*row.cells, source]))
    name = " + ".join(table.names[index] for index in parts)
    return replace(
        table,
        names=(*table.names, name),
        rows=rows,
        source=len(table.names),
        bookkeeping=table.bookkeeping | set(parts),
    )


LAYOUTS = (
    Layout("Label Studio", label_studio.has_tasks, label_studio.from_tasks),
    Layout("Label Studio", label_studio.has_annotation_rows, label_studio.from_annotation_rows),
    Layout("doccano", _is_doccano, _from_doccano),
    Layout("Prodigy", _is_prodigy, _from_prodigy),
    Layout("instructions", _has_instructions, _from_instructions, "texts"),
)


def apply_layouts(table: Table, form: str, *, labelled: bool) -> Steps[Table]:
    for layout in LAYOUTS:
        if layout.form in (None, form) and layout.fits(table):
            table = yield from layout.arrange(table, labelled)
            table = replace(table, format=f"{layout.title}, {table.format}")
    return table
