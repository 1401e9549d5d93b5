"""Show how a file is read for a task."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from app.commands.console import Console, Report, table
from app.commands.options import add_data_options, columns_of
from core.data.forms.examples import UNKNOWN, Example, Form, LabelledData
from core.data.forms.reading import inspect_data
from core.data.forms.splits import count_duplicates
from core.jobs.wording import listed
from core.tasks.specs import TASKS


def configure(parser: ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument("file", type=Path, metavar="FILE", help="or SOURCE,TARGET for parallel text")


def run(arguments: Namespace, console: Console) -> Report:
    data = console.result(
        inspect_data(arguments.file, columns_of(arguments), TASKS[arguments.task].form), LabelledData
    )
    preview, duplicates = (
        [_fields(each, data.form) for each in data.examples[:5]],
        count_duplicates(data.examples)[0],
    )
    fields = {"examples": len(data.examples), "labels": data.label_counts, "preview": preview}
    labels = listed((f"{name} ({count:,})" for name, count in data.label_counts.items()), most=30)
    summary = table(
        [
            ("Examples", f"{len(data.examples):,}"),
            ("Duplicates", f"{duplicates:,}"),
            ("Labels", labels or "–"),
        ]
    )
    rows = [
        list(preview[0]),
        *([" ".join(str(cell).split())[:60] for cell in each.values()] for each in preview),
    ]
    return Report(
        fields | {"duplicates": duplicates, "columns": asdict(data.columns)}, f"{summary}\n\n{table(rows)}"
    )


def _fields(example: Example, form: Form) -> dict[str, Any]:
    if form == "tags":
        return {"words": example.words, "tags": example.tags}
    if form == "answers":
        answers = [(example.pair or "")[slice(*span)] for span in example.answers]
        return {"question": example.text, "context": example.pair, "answers": answers}
    fields: dict[str, Any] = {"text": example.text.replace(UNKNOWN, "<unk>")}
    fields |= {} if example.pair is None else {"pair": example.pair}
    return (
        fields
        if form == "plain"
        else fields | {"label": float(example.label) if form == "numbers" else example.label}
    )
