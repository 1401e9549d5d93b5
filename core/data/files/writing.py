"""Tables written as CSV, TSV, JSON Lines or Parquet."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from core.data.files.cells import as_it_was, is_number
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.jobs.requests import request_for
from core.jobs.wording import distinct_names
from core.storage.files import staged_file
from core.storage.runs import is_run_file

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
TABLE_FILES = f"Tables ({' '.join(f'*{each}' for each in _SUFFIXES)})"
Rows: TypeAlias = Iterable[Sequence[str | float | None]]


def check_table_target(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES or path.is_dir():
        raise ClozelabError(f"{path.name} must be a file whose name ends in {', '.join(_SUFFIXES)}.")
    if is_run_file(path):
        raise ClozelabError(f"{path} is the log of a run, and must stay. Choose another file.")


def save_table(path: Path, names: Sequence[str], rows: Rows) -> Job:
    """It does not yield until the file is whole, so that cancelling cannot stop it once begun."""
    check_table_target(path)
    write_table(path, names, rows)
    yield Notice(f"Saved {path}.", warning=False)


def write_table(
    path: Path, names: Sequence[str], rows: Rows, *, guard: bool = True, header: bool = True
) -> int:
    """Returns how many cells the `guard` changed, so that a spreadsheet does not run them as formulas."""
    suffix, guarded = path.suffix.lower(), 0

    def inert(cell: str | float | None) -> Any:
        nonlocal guarded
        if not (guard and isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) and not is_number(cell)):
            return _storable(cell)
        guarded += 1
        return f"'{cell}"

    with staged_file(path) as staged:
        if suffix == ".parquet":
            _write_parquet(staged, distinct_names(names), rows)
            return 0
        # Excel takes a CSV for UTF-8 only if it has a byte-order mark.
        encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
        with staged.open("w", encoding=encoding, errors="replace", newline="") as file:
            if suffix == ".jsonl":
                keys = distinct_names(names)
                for row in rows:
                    record = dict(zip(keys, (_storable(as_it_was(cell)) for cell in row), strict=True))
                    file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")
            else:
                writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t")
                writer.writerows([map(inert, names)] * header)
                writer.writerows(map(inert, row) for row in rows)
    return guarded


def _write_parquet(path: Path, names: Sequence[str], rows: Rows) -> None:
    import pyarrow
    from pyarrow import parquet

    columns, whole = {}, list(rows)
    for index, name in enumerate(names):
        try:
            columns[name] = pyarrow.array([as_it_was(row[index]) for row in whole])
        except (pyarrow.ArrowException, OverflowError, UnicodeError) as error:
            raise ClozelabError(
                f"Parquet cannot hold the column “{name}” as it is ({error}). Save as .jsonl."
            ) from error
    parquet.write_table(pyarrow.table(columns), path)


def _storable(cell: Any) -> Any:
    """Neither JSON nor a spreadsheet has NaN or infinity."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell


SaveTableRequest = request_for(save_table)
