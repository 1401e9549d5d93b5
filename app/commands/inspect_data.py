"""Show how a file is read for a task."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from app.commands.console import Console, Report, table
from app.commands.options import add_data_options, reading_of
from core.data.examples import LabelledData, count_duplicates
from core.data.reading import FORMS, inspect_data
from core.jobs.wording import listed
from core.tasks.specs import TASKS


def configure(parser: ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="or a folder of classes, or SOURCE,TARGET for parallel text"
    )


def run(arguments: Namespace, console: Console) -> Report:
    form = FORMS[TASKS[arguments.task].form]
    data = console.result(inspect_data(arguments.file, reading_of(arguments), form.name), LabelledData)
    preview, found = [form.preview(each) for each in data.examples[:5]], asdict(data.found)
    duplicates = count_duplicates(data.examples)[0]
    fields = {
        "examples": len(data.examples),
        "labels": data.label_counts,
        "preview": preview,
        "duplicates": duplicates,
        "columns": {name: found[name] for name in ("text", "pair", "label", "header")},
        "unused_columns": data.unused,
        "layout": data.layout,
        **{name: found[name] for name in ("encoding", "separator", "documents")},
    }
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
    rows = [list(preview[0]), *(map(_shortened, each.values()) for each in preview)]
    return Report(fields, f"{summary}\n\n{table([list(row) for row in rows])}")


def _shortened(value: object) -> str:
    text = " ".join((" ".join(value) if isinstance(value, tuple) else str(value)).split())
    return text if len(text) <= 60 else f"{text[:59]}…"
