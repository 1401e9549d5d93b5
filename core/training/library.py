"""The jobs that list, rename, export and delete runs. None of them needs torch."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from core.baselines.results import Candidate
from core.data.files.sources import files_within
from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Event, Job, Notice, Progress, Unavailable
from core.jobs.requests import request_for
from core.models.config import Head, Kind
from core.models.sources.catalogue import model_title
from core.storage.away import MARK, away_of
from core.storage.paths import runs_folder
from core.storage.runs import RECORD, Run, is_linked, link_run, run_folders, snapshot_of, unlink_run
from core.tasks.estimates import Estimate
from core.tasks.spec import metric_text

_RESUMABLE = ("paused", "stopped", "cancelled", "interrupted", "failed")


@dataclass(frozen=True)
class RunSummary:
    folder: Path
    name: str
    status: str
    task: str = ""
    created: str = ""
    score: str = ""
    size: int = 0
    settings: tuple[tuple[str, str], ...] = ()
    resumable: bool = False
    repeatable: bool = False
    has_model: bool = False
    base: str = ""
    page: str = "Fine-tune"  # where it is resumed or run again
    writes_text: bool = False  # and so has no ONNX export
    host: str = ""  # that is training it, or has some of its files
    notes: tuple[str, ...] = ()

    @property
    def linked(self) -> bool:
        return is_linked(self.folder)


@dataclass(frozen=True)
class RunsListed(Event):
    runs: tuple[RunSummary, ...]


@dataclass(frozen=True)
class HistoriesRead(Event):
    histories: Mapping[Path, Sequence[Mapping[str, Any]]]


@dataclass(frozen=True)
class Assessed(Event):
    estimate: Estimate | None
    candidates: Sequence[Candidate]
    verdict: str


def assessment_of(record: Mapping[str, Any]) -> Assessed:
    candidates = [Candidate(**each) for each in record.get("candidates") or ()]
    return Assessed(Estimate.of_run(record), candidates, record.get("verdict") or "")


def read_assessment(model: str) -> Job:
    folder = Path(model)
    found = assessment_of(Run.open(folder).record if (folder / RECORD).is_file() else {})
    unknown = Unavailable("No score is recorded for this model. Mistakes scores it on the open file.")
    yield found if found.estimate or found.verdict else unknown


def list_runs() -> Job:
    runs = []
    for folder in run_folders():
        try:
            runs.append(_summary(Run.open(folder)))
        except (ClozelabError, OSError, LookupError, TypeError, AttributeError, ValueError) as error:
            why = expected_message(error) or f"Its run.json is damaged ({error!r})."
            runs.append(RunSummary(folder, folder.name, "unreadable", settings=(("problem", why),)))
    for mark in runs_folder().glob(f"*/{MARK}"):  # a run that a host has not begun yet has no record
        with suppress(ClozelabError, OSError):
            if not (mark.parent / RECORD).exists() and (away := away_of(mark.parent)):
                created = datetime.fromtimestamp(mark.stat().st_mtime).isoformat(timespec="seconds")
                runs.append(RunSummary(mark.parent, away.title, "waiting", created=created, host=away.host))
    yield RunsListed(tuple(sorted(runs, key=lambda run: (run.created, run.folder.name), reverse=True)))


def _summary(run: Run) -> RunSummary:
    record, status, score, size = run.record, run.status, "", 0
    for result in (record.get("best") or {}).get("validation", ())[:1]:
        score = f"{metric_text(*next(iter(result['metrics'].items())))} (validation)"
    if estimate := Estimate.of_run(record):
        score = metric_text(estimate.metric, estimate.value)
    for path in files_within(run.folder):
        with suppress(OSError):  # a run in training replaces its files
            size += path.stat().st_size
    files = [f"{Path(each['file']).name} ({each['examples']:,})" for each in record["data"]]
    settings = {
        "task": record["task"],
        "model": model_title(record["model"]["base"]) or "new",
        "training data": files[0],
    }
    settings |= {
        "validation data": ", ".join(files[1:]) or "held out",
        **record["settings"],
        "folder": run.folder,
    }
    base = record.get("teacher", record.get("request", {})).get("model", "")
    away = away_of(run.folder)
    return RunSummary(
        run.folder,
        run.name,
        status,
        "multi-task" if "tasks" in record else record["task"],
        record["created"],
        score,
        size,
        tuple(
            (name.replace("_", " "), "–" if value in (None, "") else str(value))
            for name, value in settings.items()
        ),
        resumable=(status in _RESUMABLE or bool(away and away.job)) and "request" in record,
        host=away.host if away else "",
        notes=tuple(map(str, record.get("notes", ()))),
        repeatable="request" in record and "teacher" not in record,
        writes_text=Head.VOCABULARY in record["model"].get("heads", ())
        and record["model"].get("kind") != Kind.ENCODER,
        has_model=run.checkpoint() is not None,
        base=str(snapshot[0]) if (snapshot := snapshot_of(Path(base))) else base,
        page="Transfer" if "experiment" in record else "Pre-train" if "objective" in record else "Fine-tune",
    )


def read_histories(folders: Sequence[Path]) -> Job:
    yield HistoriesRead({folder: Run.open(folder).metrics() for folder in folders})


def rename_run(folder: Path, name: str) -> Job:
    if not name.strip():
        raise ClozelabError("A run needs a name.")
    Run.open(folder).update(name=name.strip(), renamed=True)
    yield from ()


def add_run(folder: Path) -> Job:
    yield Notice(f"“{link_run(folder).name}” is listed, and stays where it is.", warning=False)


def remove_runs(folders: Sequence[Path]) -> Job:
    """A run that was opened from elsewhere is only taken off the list."""
    for folder in folders:
        yield Progress("Deleting")
        if is_linked(folder):
            unlink_run(folder)
        elif not (folder / RECORD).exists() and (folder / MARK).exists():
            shutil.rmtree(folder)
        else:
            Run(folder, {"name": model_title(str(folder))}).delete()


ListRunsRequest = request_for(list_runs)
ReadHistoriesRequest = request_for(read_histories)
RenameRunRequest = request_for(rename_run)
AddRunRequest = request_for(add_run)
ReadAssessmentRequest = request_for(read_assessment)
