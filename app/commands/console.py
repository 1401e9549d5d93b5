"""Runs core jobs in a terminal: progress on standard error, and notices kept for the end."""

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from core.jobs.events import Event, Job, Notice, Progress, Steps, T
from core.models.sources.locating import fetch_model

Result = TypeVar("Result", bound=Event)


@dataclass(frozen=True)
class Report:
    """What a command found: for scripts, and for people."""

    fields: dict[str, Any]
    text: str


class Console:
    def __init__(self) -> None:
        self.notices: list[str] = []
        self._bars: dict[str, tqdm[Any]] = {}

    def fetch(self, model: str, *, tokenizer_only: bool = False) -> None:
        self._drain(fetch_model(model, tokenizer_only=tokenizer_only))

    def result(self, job: Job, kind: type[Result]) -> Result:
        """Run the job to its end, and return its last event of that kind."""
        found = self._drain(job)[kind]
        assert isinstance(found, kind)
        return found

    def results(self, job: Job, kind: type[Result]) -> list[Result]:
        """As `result`, with every event of that kind."""
        found: list[Result] = []

        def watched() -> Job:
            with closing(job):
                for event in job:
                    if isinstance(event, kind):
                        found.append(event)
                    yield event

        self._drain(watched())
        return found

    def value(self, steps: Steps[T]) -> T:
        values = []

        def job() -> Job:
            values.append((yield from steps))

        self._drain(job())
        return values[0]

    def _drain(self, job: Job) -> dict[type[Event], Event]:
        latest: dict[type[Event], Event] = {}
        try:
            for event in job:
                latest[type(event)] = event
                if isinstance(event, Notice) and event.text not in self.notices:
                    self.notices.append(event.text)
                elif isinstance(event, Progress) and event.total:
                    self._show(event)
        finally:
            job.close()
            while self._bars:
                self._bars.popitem()[1].close()
        return latest

    def _show(self, progress: Progress) -> None:
        if progress.label not in self._bars:
            self._bars[progress.label] = tqdm(
                desc=progress.label,
                unit="B" if progress.in_bytes else "it",
                unit_scale=progress.in_bytes,
                file=sys.stderr,
                leave=False,
                position=0,  # the steps of a job take turns on one line
                delay=1,
                miniters=0,
                mininterval=0.2 if sys.stderr.isatty() else 10,  # a log file wants few lines
            )
        bar = self._bars[progress.label]
        bar.total = progress.total
        bar.update(progress.done - bar.n)


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
