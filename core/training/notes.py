"""Keeps what was said during a run in the run's own record."""

from contextlib import closing, suppress
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.storage.runs import Run
from core.training.events import ModelKept, Paused, RunStarted, Trained


def keeping_notes(job: Job) -> Job:
    said, folder = list[str](), None
    try:
        with closing(job):
            for event in job:
                if isinstance(event, Notice):
                    said.append(_without_hints(event))
                elif isinstance(event, RunStarted | ModelKept):
                    folder = event.folder if isinstance(event, RunStarted) else event.run
                elif isinstance(event, Trained | Paused):
                    _keep(said, folder := event.run)  # before anyone reads the result's record
                yield event
    finally:  # also if it failed or was cancelled
        _keep(said, folder)


def _without_hints(notice: Notice) -> str:
    """A hint names a command's flag, and the window shows the notes too."""
    text = notice.text
    for mention in notice.options:
        text = text.replace(str(mention), "") if mention.is_hint else text
    return text


def _keep(said: list[str], folder: Path | None) -> None:
    if said and folder:
        with suppress(ClozelabError, OSError):  # a note is not worth the loss of the result
            run = Run.open(folder)
            run.update(notes=list(dict.fromkeys([*run.record.get("notes", ()), *said])))
            said.clear()
