"""Background threads that advance jobs one yield at a time."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeAlias

from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Event, Idle, Job
from core.jobs.memory import release_freed_memory
from core.jobs.mentions import Mention
from core.jobs.turns import turn
from core.storage.crash_log import log_crash

_WAIT_SECONDS = 0.05
_REST_SECONDS = 2.0  # between keystrokes, freed memory is about to be used again


class Lane(Enum):
    LONG = auto()  # a queue that gives way to interactive work
    DOWNLOADS = auto()  # and other file work, which should not wait for torch
    INTERACTIVE = auto()


@dataclass(frozen=True)
class Failure:
    message: str
    details: str | None = None  # the traceback, if the failure is a bug
    options: tuple[Mention, ...] = ()  # that the message names

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        message = expected_message(error)
        if message:
            return cls(message, options=error.options if isinstance(error, ClozelabError) else ())
        summary = str(error).partition("\n")[0][:200]
        return cls(f"Something unexpected went wrong ({type(error).__name__}: {summary}).", log_crash(error))


@dataclass(frozen=True)
class Finished:
    """The job ran to its end."""


Message: TypeAlias = Event | Failure | Finished


@dataclass(eq=False)
class Ticket:
    job: Job
    cancelled: bool = False
    urgent: bool = False
    submitted: float = field(default_factory=time.monotonic)


Post: TypeAlias = Callable[[Ticket, Message], None]


class Worker:
    """Jobs take turns at each yield; but if the worker gives way to another, they run one after another."""

    def __init__(self, lane: Lane, post: Post, gives_way_to: "Worker | None" = None) -> None:
        self._post, self._turn = post, nullcontext if lane is Lane.DOWNLOADS else turn
        self._gives_way_to = gives_way_to
        self._tickets: deque[Ticket] = deque()
        self._changed = threading.Condition()
        self._closing = False
        # A daemon, so that closing the window can abandon a call that will not yield.
        self._thread = threading.Thread(target=self._work, name=f"clozelab-{lane.name.lower()}", daemon=True)
        self._thread.start()

    def submit(self, ticket: Ticket) -> None:
        with self._changed:
            self._tickets.append(ticket)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closing = True
            for ticket in self._tickets:
                ticket.cancelled = True
            self._changed.notify_all()

    def join(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def wait_until_idle(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._tickets, seconds)

    def _work(self) -> None:
        while ticket := self._next_ticket():
            if (
                self._gives_way_to
                and not (ticket.cancelled or ticket.urgent)
                and not self._gives_way_to.wait_until_idle(_WAIT_SECONDS)
            ):
                continue
            with self._turn():
                goes_on = _advance(ticket, self._post)
            with self._changed:
                if not goes_on:
                    self._tickets.remove(ticket)
                    self._changed.notify_all()
                elif not self._gives_way_to:
                    self._tickets.rotate(-1)
        release_freed_memory()  # a thread's heap outlives it

    def _next_ticket(self) -> Ticket | None:
        if not self._wait_for_work(_REST_SECONDS):
            release_freed_memory()
            self._wait_for_work(None)
        with self._changed:
            return self._tickets[0] if self._tickets else None

    def _wait_for_work(self, seconds: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: bool(self._tickets) or self._closing, seconds)


def _advance(ticket: Ticket, post: Post) -> bool:
    """Takes the job to its next yield. False if it has ended."""
    try:
        if ticket.cancelled:
            ticket.job.close()
        else:
            if not isinstance(event := next(ticket.job), Idle):
                post(ticket, event)
            return True
    except StopIteration:
        post(ticket, Finished())
    except BaseException as error:  # a panic in a Rust library is no Exception, and must not end the lane
        post(ticket, Failure.of(error))
    return False


def start_lanes(post: Post) -> dict[Lane, Worker]:
    interactive = Worker(Lane.INTERACTIVE, post)
    return {
        Lane.INTERACTIVE: interactive,
        Lane.LONG: Worker(Lane.LONG, post, gives_way_to=interactive),
        Lane.DOWNLOADS: Worker(Lane.DOWNLOADS, post),
    }


def run_apart(ticket: Ticket, post: Post) -> threading.Thread:
    """On a thread of its own, for a job that mostly waits and would hold up a lane."""

    def work() -> None:
        while _advance(ticket, post):
            pass

    thread = threading.Thread(target=work, name="clozelab-apart", daemon=True)
    thread.start()
    return thread
