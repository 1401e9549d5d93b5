"""The queue of runs, and the buttons that steer the present one."""

from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.engine.lanes import Lane
from app.widgets.controls import as_caption, button, menu_button, row
from app.widgets.page import Page
from app.widgets.training_curves import TrainingCurves
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.wording import duration
from core.storage.runs import Run
from core.tasks.specs import metric_text
from core.training.requests import (
    Control,
    Paused,
    ResumeRequest,
    RunStarted,
    Trained,
    TrainingRequest,
)


class Trainer(QWidget):
    changed = Signal()
    model_kept = Signal(object)  # the run

    def __init__(self, page: Page, curves: TrainingCurves) -> None:
        super().__init__()
        self._page, self._curves = page, curves
        self.waiting: deque[TrainingRequest] = deque()
        self._control = Control()
        self._folder: Path | None = None
        self._paused: Path | None = None
        self.queue_button = menu_button("Queue", tip="Runs that wait their turn. Choose one to remove it.")
        self.queue_button.menu().aboutToShow.connect(self._fill_menu)
        self.pause_button = button(
            "Pause", self._pause_or_resume, "Save the run as it stands, to go on later."
        )
        self.stop_button = button("Stop", self._stop, "End after this step, and keep the best model so far.")
        self.setLayout(row(self.queue_button, self.pause_button, self.stop_button))
        self.job = page.slot(Lane.LONG)
        self.job.received.connect(self._on_event)
        self.job.cancelled.connect(self._on_cancel)
        self.job.failed.connect(lambda: curves.conclude("The last run failed."))
        self.job.ended.connect(self._on_end)
        self._refresh()

    def submit(self, request: TrainingRequest) -> None:
        self.waiting.append(request)
        self._next()

    def _next(self) -> None:
        if self.waiting and not self.job.busy:
            self._control, self._folder, self._paused = Control(), None, None
            self._curves.status.setText("Preparing…")
            self.job.start(self.waiting.popleft().run(self._control))
        self._refresh()

    def _on_end(self) -> None:
        self._page.context.refresh_models()
        if self._paused:
            self._refresh()
        else:
            self._next()

    def _pause_or_resume(self) -> None:
        if self._paused and not self.job.busy:
            self.waiting.appendleft(ResumeRequest(self._paused, self._page.device))
            self._next()
        else:
            self._control.pause = True
            self.job.hurry()
            self._refresh()

    def _stop(self) -> None:
        self._control.stop = True
        self.job.hurry()
        if self._folder is None:
            self.job.cancel()  # nothing has been learned yet
        self._refresh()

    def _refresh(self) -> None:
        busy, control = self.job.busy, self._control
        steerable = busy and not (control.stop or control.pause)
        self.stop_button.setEnabled(steerable)
        self.stop_button.setText("Stopping…" if busy and control.stop else "Stop")
        self.pause_button.setEnabled(
            (steerable and self._folder is not None) or (not busy and self._paused is not None)
        )
        self.pause_button.setText(
            "Pausing…" if busy and control.pause else "Resume" if self._paused else "Pause"
        )
        self.queue_button.setText(f"{len(self.waiting)} queued")
        self.queue_button.setVisible(bool(self.waiting))
        self.changed.emit()

    def _fill_menu(self) -> None:
        self.queue_button.menu().clear()
        for index, each in enumerate(self.waiting, 1):
            self.queue_button.menu().addAction(
                as_caption(f"Remove {index}: {each.title}"), partial(self._remove, each)
            )

    def _remove(self, request: TrainingRequest) -> None:
        if request in self.waiting:
            self.waiting.remove(request)
        self._refresh()

    def _on_event(self, event: Event) -> None:
        self._curves.show_event(event)
        if isinstance(event, RunStarted):
            self._folder = event.folder
            self._refresh()
        elif isinstance(event, Paused):
            self._paused = event.run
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
    summary = f"{trained.ending.capitalize()} after {trained.steps:,} steps in {duration(trained.seconds)}."
    for result in trained.validation[:1]:
        score = (
            f"{metric_text(*next(iter(result.metrics.items())))} on {result.examples:,} validation examples"
        )
        if counting := trained.baselines.get("loss", {}).get("token frequencies"):
            score = f"validation loss {result.loss:.2f}, against {counting:.2f} for token frequencies alone"
        summary += f" Saved step {trained.best_step:,}: {score}."
    return summary
