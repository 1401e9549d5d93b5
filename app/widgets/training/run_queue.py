"""A queue of training jobs, and the buttons that steer the present one."""

import time
from collections import deque
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QApplication, QWidget

from app.widgets.controls import as_caption, button, menu_button, row
from app.widgets.page import Page
from app.widgets.training.stored_queue import load_queue, save_queue
from core.experiments.requests import ExperimentRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Event
from core.jobs.requests import Request, TrainingRequest
from core.jobs.wording import counted
from core.lanes import Failure, Lane
from core.training.events import Submitted
from core.training.requests import ResumeRequest


class RunQueue(QWidget):
    """Whoever follows `job` calls `mark_begun` and `mark_paused`."""

    changed = Signal()

    def __init__(self, page: Page, name: str) -> None:
        """`name` is what the queue is stored under."""
        super().__init__()
        self._page, self._name = page, name
        self.held: list[TrainingRequest] = []  # from before the window closed; they wait to be started
        try:
            self.held = load_queue(name)
        except (ClozelabError, OSError) as error:
            page.notices.add(self, Failure.of(error))
        self._stored = list(self.held)
        self._if_interrupted: TrainingRequest | None = None  # what goes on with the present run
        self.waiting: deque[TrainingRequest] = deque()
        self.present: TrainingRequest | None = None
        self._control, self._begun = Control(), False
        self._resumption: TrainingRequest | None = None
        self._last: tuple[TrainingRequest, float] | None = None  # that was submitted, and when
        self.queue_button = menu_button("Queue", tip="Runs that wait their turn. Choose one to remove it.")
        self.queue_button.menu().aboutToShow.connect(self._fill_menu)
        self.pause_button = button(
            "Pause", self._pause_or_resume, "Save the run as it stands, to go on later."
        )
        self.stop_button = button("Stop", self._stop, "End after this step, and keep the best model so far.")
        self.setLayout(row(self.queue_button, self.pause_button, self.stop_button))
        self.job = page.slot(Lane.LONG)
        self.job.received.connect(self._on_submitted)
        self.job.ended.connect(self._on_end)
        self._refresh()
        QTimer.singleShot(0, self, self._catch_up)  # once the page listens

    @property
    def answered_request(self) -> Request | None:
        return self.present

    @property
    def is_paused(self) -> bool:
        return self._resumption is not None

    def submit(self, request: TrainingRequest) -> None:
        """The same request again within a double-click is not a second run."""
        before, self._last = self._last, (request, time.monotonic())
        if (
            before
            and before[0] == request
            and self.job.busy
            and 1000 * (self._last[1] - before[1]) < QApplication.doubleClickInterval()
        ):
            return
        if not (self.job.busy and request == self._if_interrupted and isinstance(request, ResumeRequest)):
            self.waiting.append(request)
            self._next()

    def _catch_up(self) -> None:
        """A run on a host went on while the window was closed."""
        if not self.held:
            return
        from core.remote.training import training_host

        if training_host(self.held[0]):
            self.waiting.appendleft(self.held.pop(0))
            self._next()

    def _on_submitted(self, event: Event) -> None:
        if isinstance(event, Submitted) and not isinstance(self.present, ExperimentRequest):
            self._if_interrupted = ResumeRequest(event.folder, self._page.compute)
            self._store()

    def mark_begun(self, resumption: TrainingRequest | None = None) -> None:
        self._begun, self._if_interrupted = True, resumption or self.present
        self._refresh()

    def mark_paused(self, resumption: TrainingRequest | None) -> None:
        self._resumption = resumption

    def _next(self) -> None:
        if self.waiting and not self.job.busy:
            self._control, self._begun, self._resumption = Control(), False, None
            self.present = self._if_interrupted = self.waiting.popleft()
            self.job.start(self.present, self._control)
        self._refresh()

    def _on_end(self) -> None:
        self._page.context.refresh_models()
        if self._resumption:
            self._refresh()
        else:
            self._next()

    def _pause_or_resume(self) -> None:
        if self._resumption and not self.job.busy:
            self.waiting.appendleft(self._resumption)
            self._next()
        else:
            self._control.pause = True
            self.job.hurry()
            self._refresh()

    def _stop(self) -> None:
        self._control.stop = True
        self.job.hurry()
        if not self._begun:
            self.job.cancel()  # nothing has been learned yet
        self._refresh()

    def _refresh(self) -> None:
        busy, control = self.job.busy, self._control
        steerable = busy and not (control.stop or control.pause)
        self.stop_button.setEnabled(steerable)
        self.stop_button.setText("Stopping…" if busy and control.stop else "Stop")
        self.pause_button.setEnabled(
            (steerable and self._begun) or (not busy and self._resumption is not None)
        )
        self.pause_button.setText(
            "Pausing…" if busy and control.pause else "Resume" if self._resumption else "Pause"
        )
        self.queue_button.setText(f"{len(self.held) + len(self.waiting)} queued")
        self.queue_button.setVisible(bool(self.held or self.waiting))
        self._store()
        self.changed.emit()

    def _store(self) -> None:
        present = self._if_interrupted if self.job.busy and not self._control.stop else self._resumption
        queue = [*self.held, *([present] if present else []), *self.waiting]
        if queue != self._stored:
            self._stored = queue
            try:
                save_queue(self._name, queue)
            except OSError as error:
                self._page.notices.add(self, Failure.of(error))

    def _start_held(self) -> None:
        self.waiting.extend(self.held)
        self.held = []
        self._next()

    def _fill_menu(self) -> None:
        self.queue_button.menu().clear()
        if self.held:
            caption = f"Start the {counted(len(self.held), 'run')} left from last time"
            self.queue_button.menu().addAction(caption, self._start_held)
        for index, each in enumerate([*self.held, *self.waiting], 1):
            self.queue_button.menu().addAction(
                as_caption(f"Remove {index}: {each.title}"), partial(self._remove, each)
            )

    def _remove(self, request: TrainingRequest) -> None:
        if request in self.held:
            self.held.remove(request)
        elif request in self.waiting:
            self.waiting.remove(request)
        self._refresh()
