"""What a person has decided about a file's labels. The file itself is never changed.

They are kept by the file's checksum, its label column and the task, so they follow a file that is moved.
"""

import hashlib
from collections.abc import Mapping, Sequence

from filelock import FileLock

from core.storage.converting import from_json
from core.storage.files import read_versioned_json, write_json
from core.storage.paths import data_folder

FORMAT = 1


class Corrections:
    def __init__(self, checksum: str, column: str, task: str, file: str) -> None:
        self._about = {"format": FORMAT, "file": file, "sha256": checksum, "column": column, "task": task}
        name = hashlib.sha256(f"{checksum} {task} {column}".encode(errors="replace")).hexdigest()[:24]
        self.path = data_folder() / "corrections" / f"{name}.json"
        self.labels = self._read()  # by the row's line. A row that was accepted has its own.

    def _read(self) -> dict[int, tuple[str, ...]]:
        if not self.path.is_file():
            return {}
        stored = read_versioned_json(self.path, FORMAT).get("rows")
        rows = from_json(stored, list[tuple[int, tuple[str, ...]]], f"{self.path} is damaged")
        return dict(rows)

    def save(self, decided: Mapping[int, Sequence[str] | None]) -> None:
        """Writes the decisions to disk. None removes an earlier one."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):  # another window may have decided on other rows
            merged = {**self._read(), **decided}
            labels = {line: tuple(own) for line, own in sorted(merged.items()) if own is not None}
            write_json(self.path, self._about | {"rows": list(labels.items())})
        self.labels = labels
