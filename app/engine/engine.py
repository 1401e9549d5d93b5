"""Runs jobs on the lanes, and delivers their events as signals on the window's thread."""

import threading
import time
from collections import deque

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from shiboken6 import isValid

from core.jobs.events import Control, ModelNeeded, Notice, Progress
from core.jobs.requests import Request
from core.lanes import Failure, Finished, Lane, Message, Ticket, run_apart, start_lanes
from core.remote.entry import disconnect_all, job_for

_DELIVERY_SECONDS = 0.015  # then the window gets a turn to paint


class Engine(QObject):
    _posted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._inbox: deque[tuple[Ticket, Message]] = deque()
        self._delivery_due = False
        self._slots: dict[Ticket, JobSlot] = {}
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._workers, self._apart = start_lanes(self._post), list[threading.Thread]()
        self.host = ""  # the computer that runs models, if it is not this one

    def busy_slots(self) -> list["JobSlot"]:
        """Interactive jobs first, then downloads, then long work."""
        return sorted(self._slots.values(), key=lambda slot: -slot.lane.value)

    def shut_down(self, seconds: float = 3.0) -> bool:
        """Cancel everything but runs on a host. False if some call was still running when the time was up."""
        disconnect_all()  # first, so that a host hears of no cancelling
        for ticket in self._slots:
            ticket.cancelled = True
        self._slots.clear()
        for worker in self._workers.values():
            worker.close()
        deadline = time.monotonic() + seconds
        for thread in self._apart:
            thread.join(max(0.0, deadline - time.monotonic()))
        return all(worker.join(max(0.0, deadline - time.monotonic())) for worker in self._workers.values())

    def submit(self, slot: "JobSlot", request: Request, control: Control | None) -> Ticket:
        job, is_elsewhere = job_for(request, self.host, control, slot.lane)
        self._slots[ticket := Ticket(job)] = slot
        if is_elsewhere:  # the host has lanes of its own
            self._apart = [*filter(threading.Thread.is_alive, self._apart), run_apart(ticket, self._post)]
        else:
            self._workers[slot.lane].submit(ticket)
        return ticket

    def withdraw(self, ticket: Ticket) -> None:
        ticket.cancelled = True
        self._slots.pop(ticket, None)

    def _post(self, ticket: Ticket, message: Message) -> None:
        """Called on a lane's thread. One signal stands for however many messages are waiting."""
        self._inbox.append((ticket, message))
        if not self._delivery_due:
            self._delivery_due = True
            self._posted.emit()

    def _deliver(self) -> None:
        self._delivery_due = False
        deadline = time.monotonic() + _DELIVERY_SECONDS
        while self._inbox:
            if time.monotonic() > deadline:
                QTimer.singleShot(0, self, self._deliver)
                return
            ticket, message = self._inbox.popleft()
            if ticket in self._slots and not isValid(self._slots[ticket]):  # its dialog has been closed
                self.withdraw(ticket)
            elif ticket in self._slots:
                self._slots[ticket].receive(message)


class JobSlot(QObject):
    """One view's job. A new job replaces the old one, whose events then never arrive.

    A job that is not replaced ends in exactly one of `finished`, `cancelled` and `failed`, and then `ended`.
    """

    started = Signal()
    received = Signal(object)
    finished = Signal()
    cancelled = Signal()
    failed = Signal(object)
    ended = Signal()

    def __init__(self, engine: Engine, lane: Lane, parent: QObject) -> None:
        super().__init__(parent)
        self.lane = lane
        self.progress: Progress | None = None
        self.answered: Request | None = None  # whose results came last
        self._request: Request | None = None
        self._engine = engine
        self._ticket: Ticket | None = None

    @property
    def busy(self) -> bool:
        return self._ticket is not None

    @property
    def seconds_running(self) -> float:
        return time.monotonic() - self._ticket.submitted if self._ticket else 0.0

    def start(self, request: Request, control: Control | None = None) -> None:
        self._release()
        self._request, self._ticket = request, self._engine.submit(self, request, control)
        self.started.emit()

    def cancel(self) -> None:
        """Returns at once; the job stops at its next yield."""
        if self.busy:
            self._release()
            self.cancelled.emit()
            self.ended.emit()

    def hurry(self) -> None:
        """For long work that is about to end: it no longer waits for interactive jobs."""
        if self._ticket:
            self._ticket.urgent = True

    def receive(self, message: Message) -> None:
        if isinstance(message, Finished | Failure):
            self._release()
            if isinstance(message, Failure):
                self.failed.emit(message)
            else:
                self.finished.emit()
            self.ended.emit()
            return
        if isinstance(message, ModelNeeded):  # the window downloads a model only on a click
            return
        if isinstance(message, Progress):
            self.progress = message
        elif not isinstance(message, Notice):
            self.answered = self._request
        self.received.emit(message)

    def _release(self) -> None:
        if self._ticket:
            self._engine.withdraw(self._ticket)
        self._ticket = self.progress = None
