"""Tables written as CSV, TSV or JSON Lines."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from core.data.files.cells import is_number
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.jobs.wording import distinct_names
from core.storage.files import staged_file

_SUFFIXES = (".csv", ".tsv", ".jsonl")


def check_table_target(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise ClozelabError(f"{path.name} must be a file whose name ends in {', '.join(_SUFFIXES)}.")


def save_table(path: Path, names: Sequence[str], rows: Iterable[Sequence[str | float]]) -> Job:
    """It does not yield until the file is whole, so that cancelling cannot stop it once begun."""
    check_table_target(path)
    write_table(path, names, rows)
    yield Notice(f"Saved {path}.", warning=False)


def write_table(path: Path, names: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    suffix = path.suffix.lower()
    # Excel takes a CSV for UTF-8 only if it has a byte-order mark.
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
    with (
        staged_file(path) as staged,
        staged.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        if suffix == ".jsonl":
            keys = distinct_names(names)
            file.writelines(
                json.dumps(dict(zip(keys, map(_storable, row), strict=True)), ensure_ascii=False) + "\n"
                for row in rows
            )
        else:
            writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t")
            writer.writerow(map(_inert, names))
            writer.writerows(map(_inert, row) for row in rows)


def _storable(cell: str | float) -> str | float | None:
    """Neither JSON nor a spreadsheet has NaN or infinity."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell


def _inert(cell: str | float) -> str | float | None:
    """A spreadsheet would run a text that begins like a formula."""
    if not isinstance(cell, str):
        return _storable(cell)
    return f"'{cell}" if re.match(r"[=+\-@\t\r]", cell) and not is_number(cell) else cell
