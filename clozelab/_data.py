"""Showing how a file is read."""

from dataclasses import dataclass
from typing import Unpack

from clozelab._options import DataOptions, Files, check_options, data_files, reading_of
from clozelab._result import Result, Rows, table
from clozelab._running import Runner, explained
from core.data import reading
from core.data.examples import LabelledData
from core.jobs.wording import listed
from core.tasks.registry import task_named


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Result):
    examples: int
    labels: dict[str, int]
    preview: Rows
    duplicates: int
    columns: dict[str, str | bool | None]
    unused_columns: list[str]
    layout: str
    encoding: str | None
    separator: str | None
    documents: str | None


@explained
def inspect_data(file: Files, *, task: str, **options: Unpack[DataOptions]) -> Inspection:
    """Show how a file is read for a task."""
    check_options(options, DataOptions)
    runner, form = Runner(), task_named(task).form
    data = runner.last(reading.inspect_data(data_files(file), reading_of(options), form), LabelledData)
    rows, found, duplicates = (
        list(map(form.preview, data.examples)),
        data.found,
        form.duplicates(data.examples)[0],
    )
    roles = zip(("Text", "Second text", "Label"), form.captions, data.found.columns, strict=True)
    labels = listed((f"{name} ({count:,})" for name, count in data.label_counts.items()), most=30)
    summary = table(
        [
            ("Read as", data.how_read),
            *((f"{caption or usual} column", name) for usual, caption, name in roles if name),
            ("Examples", f"{len(data.examples):,}"),
            ("Duplicates", f"{duplicates:,}"),
            ("Labels", labels or "–"),
        ]
    )
    shown = [list(rows[0]), *(list(map(_shortened, each.values())) for each in rows[:5])]
    return runner.finished(
        Inspection(
            examples=len(data.examples),
            labels=data.label_counts,
            preview=rows[:5],
            duplicates=duplicates,
            columns={"text": found.text, "pair": found.pair, "label": found.label, "header": found.header},
            unused_columns=list(data.unused),
            layout=data.layout,
            encoding=found.encoding,
            separator=found.separator,
            documents=found.documents,
            rows=rows,
            _text=f"{summary}\n\n{table(shown)}",
        )
    )


def _shortened(value: object) -> str:
    text = " ".join((" ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)).split())
    return text if len(text) <= 60 else f"{text[:59]}…"
