"""Keeps what was said during a run in the run's own record."""

from contextlib import closing, suppress

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice
from core.storage.runs import Run
from core.training.events import Paused, Trained


def keeping_notes(job: Job) -> Job:
    said = list[str]()
    with closing(job):
        for event in job:
            if isinstance(event, Notice):
                said.append(event.text)
            elif isinstance(event, Trained | Paused) and said:
                with suppress(ClozelabError, OSError):  # a note is not worth the loss of the result
                    run = Run.open(event.run)
                    run.update(notes=list(dict.fromkeys([*run.record.get("notes", ()), *said])))
            yield event
