"""What data may come from: one file, two parallel files as SOURCE,TARGET, a folder, or several of these."""

import hashlib
import os
from pathlib import Path
from typing import TypeAlias

from core.data.files.text import check_is_file
from core.jobs.wording import listed
from core.storage.files import checksum

Source: TypeAlias = Path | tuple[Path, ...]
TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".rst", ".raw", ".tokens")
DELIMITED_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
RECORD_SUFFIXES = (*JSON_SUFFIXES, ".xlsx", ".xls", ".ods", ".parquet")


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table_name(path: Path) -> bool:
    return any(each.lower() in (*DELIMITED_SUFFIXES, *RECORD_SUFFIXES) for each in path.suffixes)


def parts_of(source: Source) -> tuple[Path, ...]:
    """The sources within a source. Each is read by itself."""
    return source if isinstance(source, tuple) else (source,)


def files_of(source: Source) -> tuple[Path, ...]:
    """Every file or folder. Parallel text has two."""
    if isinstance(source, tuple):
        return tuple(path for part in source for path in files_of(part))
    name = str(source)
    if "," not in name or source.exists():
        return (source,)
    splits = [(Path(name[:at]), Path(name[at + 1 :])) for at, mark in enumerate(name) if mark == ","]
    return next((pair for pair in splits if pair[0].is_file()), (source,))


def source_name(source: Source) -> str:
    *names, last = (path.absolute().name for path in files_of(source))
    return listed([*names, last], 3) if len(names) > 1 else " and ".join([*names, last])


def absolute_name(source: Path) -> str:
    """The source's name, with absolute paths."""
    return ",".join(str(path.absolute()) for path in files_of(source))


def files_within(folder: Path) -> list[Path]:
    """A folder's files at any depth, without the hidden ones."""
    found = []
    # Unlike `rglob`, this passes over a folder that goes meanwhile, as a run's checkpoints do.
    for parent, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(filter(Path.is_file, found))


def check_source(source: Source) -> None:
    for part in parts_of(source):
        for path in () if part.is_dir() else files_of(part):
            check_is_file(path)


def source_checksum(source: Source) -> str:
    if isinstance(source, tuple):
        each = list(map(source_checksum, source))
        return each[0] if len(each) == 1 else hashlib.sha256(" ".join(each).encode()).hexdigest()
    if not source.is_dir():
        return checksum(*files_of(source))
    # A file's folder is its label, so moving it changes the data.
    listing = (f"{path.relative_to(source).as_posix()} {checksum(path)}" for path in files_within(source))
    return hashlib.sha256("\n".join(listing).encode(errors="replace")).hexdigest()
