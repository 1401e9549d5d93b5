"""A queue of single runs, whose progress is drawn as curves."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Signal

from app.widgets.page import Page
from app.widgets.progress import describe
from app.widgets.training.curves import TrainingCurves
from app.widgets.training.run_queue import RunQueue
from core.jobs.errors import ClozelabError
from core.jobs.events import Delayed, Event, Progress
from core.jobs.requests import Request
from core.jobs.wording import duration
from core.storage.runs import Run
from core.training.events import ModelKept, Paused, RunStarted, Trained
from core.training.requests import ResumeRequest


class Trainer(RunQueue):
    model_kept = Signal(object)  # the run

    def __init__(self, page: Page, name: str, curves: TrainingCurves) -> None:
        super().__init__(page, name)
        self._curves = curves
        self._folder: Path | None = None
        page.notices.warnings_only.add(self.job)
        self.job.started.connect(self._on_start)
        self.job.received.connect(self._on_event)
        self.job.cancelled.connect(self._on_cancel)
        self.job.failed.connect(lambda: curves.conclude("The last run failed."))

    @property
    def answered_request(self) -> Request | None:
        return self.present if self._curves.isVisible() else None

    def _on_start(self) -> None:
        last, self._folder = self._folder, None
        if isinstance(self.present, ResumeRequest):
            if self.present.folder != last:
                self._curves.notes.show_notes(())
            self._curves.status.setText("Preparing…")
        else:
            self._curves.clear("Preparing…")

    def _on_event(self, event: Event) -> None:
        self._curves.show_event(event)
        if isinstance(event, RunStarted | ModelKept):
            self._folder = event.folder if isinstance(event, RunStarted) else event.run
            self.mark_begun(ResumeRequest(self._folder, self._page.compute))
        elif isinstance(event, Delayed) or (
            isinstance(event, Progress) and self._page.context.settings.host and not self._folder
        ):
            self._curves.status.setText(describe(event))
        elif isinstance(event, Paused):
            self.mark_paused(ResumeRequest(event.run, self._page.compute))
            self._curves.conclude(
                f"Paused at step {event.step:,}. It can also be resumed from Runs, any time.", refit=False
            )
        elif isinstance(event, Trained):
            self._curves.conclude(_summary(event))
            self._offer(event.run)

    def _on_cancel(self) -> None:
        self._curves.conclude("Cancelled. It can be resumed from Runs." if self._folder else "Cancelled.")
        if self._folder:
            self._offer(self._folder)

    def _offer(self, folder: Path) -> None:
        with suppress(ClozelabError, OSError):  # it may have been deleted meanwhile
            if (run := Run.open(folder)).checkpoint():
                self.model_kept.emit(run)


def _summary(trained: Trained) -> str:
    """Validation examples chose the checkpoint, so their figure is not given as its score."""
    summary = f"{trained.ending.capitalize()} after {trained.steps:,} steps in {duration(trained.seconds)}."
    if trained.is_pretraining and trained.validation:
        counting = f" (token frequencies: {trained.unigram_loss:.2f})" if trained.unigram_loss else ""
        loss = f"validation loss {trained.validation[0].loss:.2f}{counting}"
        nsp = "" if trained.nsp_accuracy is None else f", NSP accuracy {trained.nsp_accuracy:.0%}"
        return f"{summary} Saved step {trained.best_step:,}: {loss}{nsp}."
    if not trained.steps:
        summary = f"{trained.ending.capitalize()}, with the frozen model."
    elif trained.best_step != trained.steps:
        summary += f" Saved step {trained.best_step:,}."
    return f"{summary} {f'{trained.estimate.brief}.' if trained.estimate else trained.verdict}".strip()
