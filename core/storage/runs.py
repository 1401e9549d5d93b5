"""A run is a folder: `run.json`, `metrics.jsonl`, `checkpoints/step-N/` and `resume/step-N/`.

See docs/formats.md. Two locks let several windows and commands share the store: whoever trains or deletes a
run holds its work lock throughout, and every change to its record is made under a brief one.
"""

import itertools
import json
import math
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from core.jobs.errors import ClozelabError
from core.storage.away import away_of
from core.storage.files import naming_failures, read_versioned_json, staged_file, staged_folder, write_json
from core.storage.migrations.runs import migrate_run
from core.storage.paths import dated_name, runs_folder

FORMAT = 1
RECORD = "run.json"
TRAINED_ON, OUT_OF_FOLD = "trained_on.bin", "out_of_fold.safetensors"
OVER = ("finished", "stopped early", "diverged")
_METRICS = "metrics.jsonl"
_CHECKPOINTS, _RESUME = "checkpoints", "resume"
_WORK_LOCK, _RECORD_LOCK = ".work.lock", ".record.lock"


class Run:
    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self.folder = folder
        self.record = record

    @classmethod
    @contextmanager
    def create(
        cls, name: str, description: Mapping[str, object], folder: Path | None = None
    ) -> Iterator[Self]:
        """Begin a run in `folder`, or in a new folder of the run store, and hold it."""
        now = datetime.now().astimezone()
        if folder:
            check_run_target(folder)
            folder.mkdir(parents=True, exist_ok=True)
        run = cls((folder or new_run_folder(name)).absolute(), {"format": FORMAT, "name": name})
        with run.held():
            check_run_target(run.folder)  # of two runs given one folder, only one gets it
            run.record |= {"created": now.isoformat(timespec="seconds"), "status": "running", **description}
            (run.folder / TRAINED_ON).unlink(missing_ok=True)  # a failed run may have left its own
            (run.folder / _METRICS).write_bytes(b"")
            write_json(run.folder / RECORD, run.record)
            yield run

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / RECORD).is_file():
            raise ClozelabError(f"{folder} is not a run folder: it has no {RECORD}.")
        return cls(folder.absolute(), migrate_run(read_versioned_json(folder / RECORD, FORMAT)))

    @property
    def name(self) -> str:
        return str(self.record.get("name", self.folder.name))

    @contextmanager
    def held(self, patience: float = 1.0) -> Iterator[None]:
        """Locks the run. The system releases the lock when the process ends, however it ends."""
        lock = FileLock(self.folder / _WORK_LOCK, thread_local=False)
        try:
            lock.acquire(timeout=patience)
        except Timeout:
            raise ClozelabError(f"The run “{self.name}” is being trained. Stop it first.") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def status(self) -> str:
        """As recorded; but a run that says it is running, and that nobody holds, was interrupted."""
        status = str(self.record.get("status"))
        if status != "running":
            return status
        if (away := away_of(self.folder)) and away.job:
            return "cancelled" if away.is_cancelled else status
        try:
            with self.held(patience=0):
                status = str(Run.open(self.folder).record.get("status"))
        except ClozelabError:
            return status
        except OSError:  # a folder that we may not write to
            pass
        return "interrupted" if status == "running" else status

    @property
    def is_gone(self) -> bool:
        return not (self.folder / RECORD).is_file()

    def update(self, **changes: object) -> None:
        """Another process may have renamed the run, so the record is read again."""
        with FileLock(self.folder / _RECORD_LOCK):
            record = Run.open(self.folder).record | changes
            write_json(self.folder / RECORD, record)
        self.record = record

    def forget(self, *keys: str) -> None:
        if any(key in self.record for key in keys):
            self.update(**dict.fromkeys(keys))

    def checkpoint(self, role: str = "best") -> Path | None:
        """The checkpoint kept as "best" or as "latest", if there is one yet."""
        kept = self.record.get("checkpoints")
        name = kept.get(role) if isinstance(kept, dict) else None
        return self.folder / _CHECKPOINTS / Path(name).name if isinstance(name, str) else None

    def keep_checkpoint(self, step: int, role: str, write: Callable[[Path], None], **changes: object) -> None:
        """Save the model at `step`. The checkpoint that it replaces goes only once the new one is whole."""
        kept = self.record.get("checkpoints", {}) | {role: self._save(_CHECKPOINTS, step, write)}
        self.update(checkpoints=kept, **changes)
        self.tidy()

    def replace_checkpoint(self, step: int, write: Callable[[Path], None], **changes: object) -> None:
        """As `keep_checkpoint` for the best, where another model may have taken as many steps."""
        if self.checkpoint() == self.folder / _CHECKPOINTS / _step_name(step):
            self.update(checkpoints={})
        self.tidy()
        self.keep_checkpoint(step, "best", write, **changes)

    def note_stop(self) -> None:
        """Remembers the best checkpoint from before a stop, whose extra validation may replace it."""
        if not self.record.get("before_stop"):
            kept = self.record.get("checkpoints", {})
            earlier = kept | ({"before_stop": kept["best"]} if "best" in kept else {})
            self.update(checkpoints=earlier, before_stop={"best": self.record.get("best")})

    def forget_stop(self) -> None:
        """Go back to the best model from before `note_stop`."""
        if before := self.record.get("before_stop"):
            kept = {role: name for role, name in self.record["checkpoints"].items() if role != "best"}
            if "before_stop" in kept:
                kept["best"] = kept.pop("before_stop")
            self.update(checkpoints=kept, best=before["best"], before_stop=None)

    @property
    def snapshots(self) -> dict[int, Path]:
        """The models kept along the way, and the best one, by step."""
        steps = self.record.get("snapshots")
        if not isinstance(steps, list):
            return {}
        best = self.record.get("best")
        steps = [*steps, best.get("step")] if isinstance(best, dict) else steps
        whole = sorted({step for step in steps if isinstance(step, int)})
        return {step: self.folder / _CHECKPOINTS / _step_name(step) for step in whole}

    def keep_snapshot(self, step: int, write: Callable[[Path], None], budget: int) -> None:
        """Over the budget, prune the most closely spaced snapshots. Models change fastest early on."""
        folder = self.folder / _CHECKPOINTS / self._save(_CHECKPOINTS, step, write)
        most = budget // sum(path.stat().st_size for path in folder.iterdir())
        steps = sorted({*self.record.get("snapshots", ()), step})
        while len(steps) > max(2, most):
            del steps[min(range(1, len(steps) - 1), key=lambda n: steps[n + 1] ** 0.5 - steps[n - 1] ** 0.5)]
        self.update(snapshots=steps[len(steps) - most :] if most < len(steps) else steps)
        self.tidy()

    @property
    def resume_state(self) -> Path | None:
        state = self.record.get("resume")
        return self.folder / _RESUME / _step_name(state["step"]) if state else None

    def keep_resume_state(self, step: int, write: Callable[[Path], None], **facts: object) -> None:
        self._save(_RESUME, step, write)
        self.update(resume={"step": step, **facts})
        self.tidy()

    def _save(self, kind: str, step: int, write: Callable[[Path], None]) -> str:
        target = self.folder / kind / _step_name(step)
        if not target.exists():
            with staged_folder(target) as staged:
                write(staged)
        return target.name

    def discard_models(self) -> None:
        """Deletes its checkpoints and snapshots, and keeps its record and its metrics."""
        self.update(checkpoints={}, snapshots=None)
        self.tidy()

    def tidy(self) -> None:
        """Remove what the record no longer names, and whatever a crash left half written."""
        wanted = {
            self.checkpoint("best"),
            self.checkpoint("latest"),
            self.checkpoint("before_stop"),
            self.resume_state,
            *self.snapshots.values(),
        }
        for kind in (_CHECKPOINTS, _RESUME):
            for path in (*self.folder.glob(f"{kind}/step-*"), *self.folder.glob(f"{kind}/.*.partial")):
                if path not in wanted:
                    _remove(path)
        with suppress(OSError):
            (self.folder / _RESUME).rmdir()

    def log(self, row: Mapping[str, object]) -> None:
        # JSON has no NaN, so a loss that diverged is stored as null.
        finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        path = self.folder / _METRICS
        with naming_failures(path), path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(finite) + "\n")

    def metrics(self) -> list[dict[str, Any]]:
        # What follows the last newline is empty, or a row that a crash cut short.
        path = self.folder / _METRICS
        lines = path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1] if path.exists() else []
        try:
            return [json.loads(line) for line in lines]
        except ValueError as error:
            raise ClozelabError(f"{self.folder / _METRICS} is damaged ({error}).") from error

    def rewind(self, step: int) -> list[dict[str, Any]]:
        """Forget what was logged after this step was taken, and return the rest."""
        rows = [row for row in self.metrics() if row["step"] + ("validation" in row) <= step]
        self.write_metrics(rows)
        self.tidy()
        return rows

    def write_metrics(self, rows: Sequence[Mapping[str, object]]) -> None:
        with staged_file(self.folder / _METRICS) as staged:
            staged.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")

    def delete(self) -> None:
        with self.held(patience=0.2):
            (self.folder / RECORD).unlink()  # from here on it is no run, so nobody takes it up
        shutil.rmtree(self.folder)


def snapshot_of(folder: Path) -> tuple[Path, int] | None:
    """The run and the step, if this is the folder of a run's checkpoint."""
    step = folder.name.removeprefix("step-")
    inside = folder.parent.name == _CHECKPOINTS and (folder.parent.parent / RECORD).is_file()
    return (folder.parent.parent, int(step)) if inside and step.isdecimal() else None


def is_run_file(path: Path) -> bool:
    """Whether it is a run's own record or log."""
    real = path.resolve()
    return real.name.casefold() in (RECORD, _METRICS) and (real.parent / RECORD).is_file()


def _step_name(step: int) -> str:
    return f"step-{step:06d}"


def _remove(folder: Path) -> None:
    """Renames the folder and then deletes it, so that half a folder is never taken for a whole one."""
    with suppress(OSError):
        folder = folder.rename(folder.with_name(f".{uuid.uuid4().hex[:8]}.partial"))
    shutil.rmtree(folder, ignore_errors=True)


def check_run_target(folder: Path) -> None:
    """Refuses a folder unless it is new, empty, or holds only a run that saved no model."""
    if folder.is_dir():
        names = {
            path.name
            for path in folder.iterdir()
            if not path.name.startswith((".work.", ".record.", ".run."))
        }
        with suppress(ClozelabError):
            if not names or (names == {_METRICS} and not (folder / _METRICS).stat().st_size):
                return
            saved_nothing = names - {TRAINED_ON} == {RECORD, _METRICS}
            if saved_nothing and Run.open(folder).record.get("status") == "failed":
                return
    if folder.exists():
        raise ClozelabError(
            f"{folder} already exists and is not an empty folder. Choose another for the run."
        )


def new_run_folder(name: str) -> Path:
    stem = dated_name(name, datetime.now())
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


def _links() -> dict[Path, Path]:
    """Each run folder elsewhere that the store lists, and the file that says so."""
    links = {}
    for link in runs_folder().glob("*.link.json"):
        with suppress(ClozelabError, OSError, KeyError, TypeError):
            links[Path(read_versioned_json(link, FORMAT)["folder"])] = link
    return links


def is_linked(folder: Path) -> bool:
    return folder.resolve().parent != runs_folder().resolve()


def link_run(folder: Path) -> Run:
    run = Run.open(folder)
    if is_linked(run.folder) and run.folder not in _links():
        write_json(
            runs_folder() / f"{uuid.uuid4().hex[:12]}.link.json",
            {"format": FORMAT, "folder": str(run.folder)},
        )
    return run


def unlink_run(folder: Path) -> None:
    if link := _links().get(folder):
        link.unlink()


def run_folders() -> list[Path]:
    return [*(record.parent for record in runs_folder().glob(f"*/{RECORD}")), *_links()]


def stored_runs() -> list[Run]:
    """The runs that can be read, newest first."""
    runs = []
    for folder in run_folders():
        with suppress(ClozelabError, OSError):
            runs.append(Run.open(folder))
    return sorted(runs, key=lambda run: (str(run.record.get("created")), run.folder.name), reverse=True)
