"""An experiment's folder: its design, its divided data and its scores. Its runs are in the run store."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from core.data.catalogue import source_path
from core.data.examples import Example
from core.data.files.sources import source_checksum
from core.experiments.design import Design, read_design, write_design
from core.experiments.plans.parts import ArmTest, Stage
from core.jobs.errors import ClozelabError
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, staged_file, write_json
from core.storage.paths import experiments_folder, runs_folder
from core.storage.runs import RECORD, Run
from core.tasks.registry import TASKS

FORMAT = 1
DESIGN, _PROGRESS = "experiment.json", "progress.json"


@dataclass(frozen=True)
class Score:
    arm: str
    condition: str
    seed: int
    metric: str
    value: float
    examples: int
    without: Sequence[float]  # the value again, with each part of the test set left out in turn


@dataclass(frozen=True)
class Store:
    design: Design

    @property
    def folder(self) -> Path:
        """The same design finds the same folder, which is how an experiment is resumed."""
        return experiments_folder() / f"{self.design.kind}-{self.design.fingerprint}"

    @contextmanager
    def held(self) -> Iterator[None]:
        experiments_folder().mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder.with_suffix(".lock"), thread_local=False)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            raise ClozelabError("This experiment is already running. Pause it first.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def claim(self, work: str, patience: float = 0) -> Iterator[bool]:
        """False if another process has it. With several GPUs, an experiment's runs go side by side."""
        name = hashlib.sha256(work.encode(errors="replace")).hexdigest()[:16]
        with ExitStack() as holding:
            lock = FileLock(self.folder / ".claims" / name, timeout=patience, thread_local=False)
            with suppress(Timeout):
                holding.enter_context(lock)
            yield lock.is_locked

    def begin(self) -> None:
        checksums = [source_checksum(source_path(source)) for source in self.design.sources]
        write_design(self.design, self.folder / DESIGN)
        with self.claim(_PROGRESS, patience=-1):
            write_json(self.folder / _PROGRESS, self._progress() | {"data": checksums})

    def check_data(self) -> None:
        """Refuses data files that have changed since the scores were made. A missing one is allowed."""
        for source, earlier in zip(self.design.sources, self._checksums(), strict=False):
            if (path := source_path(source)).exists() and source_checksum(path) != earlier:
                raise ClozelabError(
                    f"The experiment's data has changed since it began ({path.name}). "
                    "Put the old file back, or start the experiment over."
                )

    def _checksums(self) -> list[str]:
        stored = self._progress().get("data")
        return stored if isinstance(stored, list) else []

    def _progress(self) -> dict[str, Any]:
        path = self.folder / _PROGRESS
        return read_versioned_json(path, FORMAT) if path.is_file() else {"format": FORMAT, "scores": []}

    def scores(self) -> list[Score]:
        problem = f"{self.folder / _PROGRESS} is damaged. Start the experiment over"
        scores = from_json(self._progress().get("scores"), list[Score], problem)
        own = (each for each in scores if each.seed in self.design.seed_numbers)
        return sorted(own, key=lambda each: each.seed)

    def has(self, check: ArmTest, seed: int) -> bool:
        return any(
            (each.arm, each.condition, each.seed) == (check.arm, check.condition, seed)
            for each in self.scores()
        )

    def add(self, score: Score) -> None:
        with self.claim(_PROGRESS, patience=-1):
            stored = self._progress()
            write_json(self.folder / _PROGRESS, stored | {"scores": [*stored["scores"], asdict(score)]})

    def run_folder(self, stage: Stage, seed: int) -> Path:
        return (
            runs_folder()
            / f"{self.folder.name}-{stage.key}-seed-{self.design.first_seed if stage.once else seed}"
        )

    def run(self, stage: Stage, seed: int) -> Run | None:
        folder = self.run_folder(stage, seed)
        return Run.open(folder) if (folder / RECORD).is_file() else None

    @property
    def corpus_file(self) -> Path:
        return self.folder / "data" / "corpus.txt"

    def data_file(self, index: int, part: str, suffix: str = ".jsonl") -> Path:
        title = re.sub(r"[^\w-]+", "-", self.design.datasets[index].title.lower()).strip("-")[:40]
        return self.folder / "data" / f"{index + 1}-{title}-{part}{suffix}"

    def delete(self) -> None:
        with self.held():
            for folder in runs_folder().glob(f"{self.folder.name}-*"):
                remove_run(folder)
            shutil.rmtree(self.folder, ignore_errors=True)


def remove_run(folder: Path) -> None:
    if (folder / RECORD).is_file():
        Run(folder, {}).delete()
    shutil.rmtree(folder, ignore_errors=True)


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    with (
        staged_file(path) as staged,
        staged.open("w", encoding="utf-8", errors="replace", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in lines)
    return path


def as_line(example: Example, task: str) -> str:
    """An example as a line that the task's reader takes."""
    return json.dumps(TASKS[task].form.write(example), ensure_ascii=False)


def begun_designs() -> list[Design]:
    """The experiments that have been started, the latest first."""
    designs = []
    for path in sorted(experiments_folder().glob(f"*/{DESIGN}"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(ClozelabError, OSError):
            designs += [read_design(path)] if path.with_name(_PROGRESS).is_file() else []
    return designs
