"""What a path to data may name: one file, two parallel files as SOURCE,TARGET, or a folder of files."""

import hashlib
from pathlib import Path

from core.data.files.text import check_is_file
from core.storage.files import checksum

TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".rst", ".raw", ".tokens")
DELIMITED_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
RECORD_SUFFIXES = (*JSON_SUFFIXES, ".xlsx", ".xls", ".ods", ".parquet")


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table_name(path: Path) -> bool:
    return any(each.lower() in (*DELIMITED_SUFFIXES, *RECORD_SUFFIXES) for each in path.suffixes)


def files_of(source: Path) -> tuple[Path, ...]:
    """The one file or folder, or the two files of parallel text."""
    name = str(source)
    if "," not in name or source.exists():
        return (source,)
    splits = [(Path(name[:at]), Path(name[at + 1 :])) for at, mark in enumerate(name) if mark == ","]
    return next((pair for pair in splits if pair[0].is_file()), (source,))


def source_name(source: Path) -> str:
    return " and ".join(path.absolute().name for path in files_of(source))


def files_within(folder: Path) -> list[Path]:
    """At any depth, without the hidden ones."""
    return sorted(
        each
        for each in folder.rglob("*")
        if each.is_file() and not any(part.startswith(".") for part in each.relative_to(folder).parts)
    )


def check_source(source: Path) -> None:
    for path in () if source.is_dir() else files_of(source):
        check_is_file(path)


def source_checksum(source: Path) -> str:
    if not source.is_dir():
        return checksum(*files_of(source))
    # A file's folder is its label, so moving it changes the data.
    listing = (f"{path.relative_to(source).as_posix()} {checksum(path)}" for path in files_within(source))
    return hashlib.sha256("\n".join(listing).encode(errors="replace")).hexdigest()
