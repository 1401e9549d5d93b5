"""Reads a test set. A row that cannot be used is named, and the rest are kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from core.data.files.delimited import delimited_table
from core.data.files.opening import open_file, open_text
from core.data.files.sources import is_table_name
from core.data.files.table import Table, plain_name
from core.data.files.text import Text, check_is_file
from core.data.probe_sets.alternating import paired
from core.data.probe_sets.items import MOST_ITEMS, Item, ProbeSet, SetSource
from core.data.probe_sets.lines import read_lines
from core.data.probe_sets.tables import KNOWN_NAMES, choose_columns, read_rows
from core.data.probe_sets.word_rows import read_word_rows
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.mentions import hint
from core.jobs.wording import counted, listed
from resources import resource_path

_TYPED = Path("The set")


def starter_text() -> str:
    """A small, model-written set."""
    return resource_path("samples/pairs.txt").read_text(encoding="utf-8").strip()


def read_set(source: SetSource) -> Steps[ProbeSet]:
    parts: list[ProbeSet] = []
    for path in source.files or [_TYPED]:
        yield Progress("Reading the set", len(parts), len(source.files))
        parts.append((yield from _read_part(path, source)))
        if parts[-1].noun != parts[0].noun:
            raise ClozelabError(
                f"{source.files[0].name} holds {parts[0].noun}s and {path.name} holds "
                f"{parts[-1].noun}s. Score one kind at a time."
            )
        if sum(len(part.items) for part in parts) > MOST_ITEMS:
            raise ClozelabError(
                f"A set may have {MOST_ITEMS:,} items. Take fewer from each file{hint('limit')}."
            )
    items = tuple(item for part in parts for item in part.items)
    return ProbeSet(parts[0].kind, items, parts[0].names, parts[0].columns)


def _read_part(path: Path, source: SetSource) -> Steps[ProbeSet]:
    options, group = source.reading, _stem(path)
    if source.files:
        check_is_file(path)
        opened = yield from open_file(path, KNOWN_NAMES, options, labelled=False, lenient=True)
        if [each.name for each in source.files].count(path.name) > 1:
            group = f"{path.absolute().parent.name}/{group}"
        elif list(map(_stem, source.files)).count(group) > 1:
            group = path.name
    else:
        opened = yield from open_text(path, Text(source.text, "utf-8"), KNOWN_NAMES, options, lenient=True)
    if isinstance(opened, Text):
        if not _is_table(path, opened, source):
            lines = opened.lines
            if _has_headings(opened):
                lines = [re.sub(r"\t+", " | ", line.strip()) for line in lines]
            items = yield from _usable(read_lines(lines, path.name, group), path.name, "line", source)
            return ProbeSet(items[0].kind, items)
        opened = yield from delimited_table(path, opened, KNOWN_NAMES, options, one_column=True, lenient=True)
    assert isinstance(opened, Table)
    chosen = yield from choose_columns(opened, source.columns)
    rows = (read_word_rows if "word" in chosen else read_rows)(opened, chosen, group)
    items = yield from _usable(rows, path.name, opened.unit, source)
    columns = {role: opened.names[index] for role, index in chosen.items()}
    return ProbeSet(items[0].kind, items, opened.names, columns)


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _is_table(path: Path, text: Text, source: SetSource) -> bool:
    filled = [line.strip() for line in text.lines[:200] if line.strip()]
    header = [plain_name(cell) in KNOWN_NAMES for line in filled[:1] for cell in re.split("[,;|]", line)]
    has_header = sum(header) >= min(2, max(1, len(header))) and not filled[0].startswith("# ")
    has_tabs = sum("\t" in line for line in filled) > len(filled) / 2 and not _has_headings(text)
    return bool(is_table_name(path) or source.columns or source.reading.separator or has_header or has_tabs)


def _has_headings(text: Text) -> bool:
    """Whether the file has group headings, as a set that is typed in the editor does."""
    return bool(re.match(r"\s*# [^\t\n]*\n", text.content))


def _usable(
    found: Iterable[Item | tuple[int, str]], name: str, unit: str, source: SetSource
) -> Steps[tuple[Item, ...]]:
    found = paired(found, name, source.alternate) if source.alternate else found
    items, skipped = list[Item](), defaultdict[str, dict[int, None]](dict)
    for each in found:
        line, why = (each.line, each.problem) if isinstance(each, Item) else each
        if why:
            skipped[why][line] = None
        elif isinstance(each, Item):
            items.append(each)
            if len(items) % 10_000 == 0:
                yield Progress(f"Reading {name}")
    for kind, _ in Counter(item.kind for item in items).most_common(1):
        for item in items:
            if item.kind is not kind:
                skipped[f"with a {item.kind.noun} among {kind.noun}s"][item.line] = None
        items = [item for item in items if item.kind is kind]
    parts = [f"{counted(len(lines), 'row')} {why} ({unit} {listed(lines)})" for why, lines in skipped.items()]
    if not items:
        raise ClozelabError(
            f"{name} has no item to score" + f": it has {', and '.join(parts)}" * bool(parts) + "."
        )
    for part in parts:
        yield Notice(f"{name}: skipped {part}.")
    return tuple(items[: source.limit])
