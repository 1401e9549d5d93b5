"""A run is a folder: `run.json`, `metrics.jsonl` and `checkpoints/step-N/`. See docs/formats.md."""

import itertools
import json
import math
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from core.jobs.errors import ClozelabError
from core.storage.files import read_versioned_json, staged_folder, write_json
from core.storage.paths import dated_name, runs_folder

FORMAT = 1
RECORD = "run.json"
_METRICS = "metrics.jsonl"
_CHECKPOINTS = "checkpoints"


class Run:
    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self.folder = folder
        self.record = record

    @classmethod
    def create(cls, name: str, description: Mapping[str, object], folder: Path | None = None) -> Self:
        """Begin a run in `folder`, or in a new folder of the run store."""
        now = datetime.now().astimezone()
        if folder is None:
            folder = _new_folder(dated_name(name, now))
        else:
            check_run_target(folder)
            if _came_to_nothing(folder):
                (folder / RECORD).unlink()
                (folder / _METRICS).unlink()
            folder.mkdir(parents=True, exist_ok=True)
        (folder / _METRICS).touch(exist_ok=False)  # of two runs given one folder, only one gets it
        run = cls(folder.absolute(), {"format": FORMAT, "name": name})
        run.update(created=now.isoformat(timespec="seconds"), status="running", **description)
        return run

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(folder.absolute(), read_versioned_json(folder / RECORD, FORMAT))

    @property
    def name(self) -> str:
        return str(self.record.get("name", self.folder.name))

    def update(self, **changes: object) -> None:
        record = self.record | changes
        write_json(self.folder / RECORD, record)
        self.record = record

    def checkpoint(self, role: str = "best") -> Path | None:
        """The checkpoint kept as "best" or as "latest", if there is one yet."""
        kept = self.record.get("checkpoints")
        name = kept.get(role) if isinstance(kept, dict) else None
        return self.folder / _CHECKPOINTS / name if isinstance(name, str) else None

    def keep_checkpoint(self, step: int, role: str, write: Callable[[Path], None], **changes: object) -> None:
        """Save the model at `step`. The checkpoint that it replaces goes only once the new one is whole."""
        name = f"step-{step:06d}"
        target = self.folder / _CHECKPOINTS / name
        if not target.exists():
            with staged_folder(target) as staged:
                write(staged)
        replaced = self.checkpoint(role)
        kept = self.record.get("checkpoints", {}) | {role: name}
        self.update(checkpoints=kept, **changes)
        if replaced is not None and replaced.name not in kept.values():
            shutil.rmtree(replaced, ignore_errors=True)

    def log(self, row: Mapping[str, object]) -> None:
        # JSON has no NaN, so a loss that diverged is stored as null.
        finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        with (self.folder / _METRICS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(finite) + "\n")

    def metrics(self) -> list[dict[str, Any]]:
        # What follows the last newline is empty, or a row that a crash cut short.
        lines = (self.folder / _METRICS).read_text(encoding="utf-8").split("\n")[:-1]
        return [json.loads(line) for line in lines]


def _came_to_nothing(folder: Path) -> bool:
    """Whether the folder holds only a run that failed before it saved a model."""
    with suppress(ClozelabError, OSError):
        only_records = {path.name for path in folder.iterdir()} == {RECORD, _METRICS}
        return only_records and Run.open(folder).record.get("status") == "failed"
    return False


def check_run_target(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())) and not _came_to_nothing(folder):
        raise ClozelabError(
            f"{folder} already exists and is not an empty folder. Choose another for the run."
        )


def _new_folder(stem: str) -> Path:
    runs_folder().mkdir(parents=True, exist_ok=True)
    attempts = itertools.count(2)
    folder = runs_folder() / stem
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = runs_folder() / f"{stem}-{next(attempts)}"
        else:
            return folder


def stored_runs() -> list[Run]:
    """The runs in the store that can be read, newest first."""
    runs = []
    for record in sorted(runs_folder().glob(f"*/{RECORD}"), reverse=True):
        with suppress(ClozelabError, OSError):
            runs.append(Run.open(record.parent))
    return runs
