"""Texts in files that match line by line, in and out."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from core.data.files.records import is_json
from core.data.files.sources import JSON_SUFFIXES, suffix_of
from core.data.files.text import read_text
from core.evaluation.comparison import Comparison, Item, one_line
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.requests import request_for
from core.jobs.wording import counted, distinct_names, listed
from core.storage.files import staged_folder
from core.storage.paths import dated_name


def read_lines(paths: Sequence[Path], encoding: str | None = None) -> Steps[list[list[str]]]:
    """As many lines from each. Empty lines at the end count only if another file has text there."""
    files = []
    for path in paths:
        yield Progress(f"Reading {path.name}")
        text = yield from read_text(path, encoding)
        if suffix_of(path) in JSON_SUFFIXES and is_json(path, text):
            raise ClozelabError(
                f"{path.name} holds JSON, and not one text a line. Save its texts as plain lines, or open it "
                "as a table on the Evaluate page."
            )
        files.append(text.lines)
    filled = [max((at for at, line in enumerate(lines, 1) if line.strip()), default=0) for lines in files]
    count = max(filled)
    if not count:
        raise ClozelabError(f"{listed(path.name for path in paths)}: there is no text.")
    for path, lines in zip(paths, files, strict=True):
        if len(lines) < count:
            raise ClozelabError(
                f"{path.name} has {counted(len(lines), 'line')} and {paths[filled.index(count)].name} has "
                f"{count:,}. The files must match line by line."
            )
    return [[line.strip() for line in lines[:count]] for lines in files]


def items_of(inputs: Sequence[str], references: Sequence[Sequence[str]]) -> list[Item]:
    return [Item(text, tuple(filter(None, own))) for text, *own in zip(inputs, *references, strict=True)]


def _system_names(paths: Sequence[Path]) -> list[str]:
    for name_of in (
        lambda path: path.stem,
        lambda path: path.name,
        lambda path: f"{path.parent.name}/{path.stem}",
    ):
        if len(set(names := list(map(name_of, paths)))) == len(paths):
            return names
    return distinct_names(path.stem for path in paths)


def from_line_files(
    outputs: Sequence[Path],
    references: Sequence[Path],
    inputs: Path | None = None,
    encoding: str | None = None,
) -> Steps[Comparison]:
    files = yield from read_lines([*outputs, *references, *([inputs] if inputs else [])], encoding)
    sources = files.pop() if inputs else [""] * len(files[0])
    return Comparison(
        listed((path.name for path in outputs), 3),
        items_of(sources, files[len(outputs) :]),
        dict(zip(_system_names(outputs), files, strict=False)),
    )


def write_line_files(comparison: Comparison, parent: Path) -> Job:
    """Writes the texts into a new folder, one file for each system."""
    items, files = comparison.items, dict[str, Sequence[str | None]]()
    if any(item.input for item in items):
        files["inputs"] = [item.input for item in items]
    for index in range(max(len(item.references) for item in items)):
        # A reference that is given twice changes no score, where an empty one might.
        files[f"reference{index + 1}"] = [
            (*item.references[index:], *item.references, "")[0] for item in items
        ]
    safe = (
        re.sub(r"[^\w.=-]+", "-", system.lower()).strip("-.")[:80] or "system"
        for system in comparison.outputs
    )
    names = distinct_names([*files, *safe])
    folder = parent / dated_name("texts", datetime.now())
    if folder.exists():
        raise ClozelabError(f"{folder} is already there. Try again in a moment.")
    with staged_folder(folder) as staged:
        for name, texts in zip(names, [*files.values(), *comparison.outputs.values()], strict=True):
            content = "".join(f"{one_line(text or '')}\n" for text in texts)
            (staged / f"{name}.txt").write_text(content, encoding="utf-8", errors="replace", newline="\n")
    yield Notice(f"Wrote {counted(len(names), 'file')} to {folder}, one text a line.", warning=False)
    gaps = any(None in outputs for outputs in comparison.outputs.values())
    if gaps or len({bool(item.references) for item in items}) > 1:
        yield Notice(
            "A missing output or reference is an empty line, which other tools count and Clozelab does not."
        )


WriteLineFilesRequest = request_for(write_line_files)
