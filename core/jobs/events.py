"""A job is a generator of frozen events. It can be cancelled, or made to wait, at every yield."""

import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from core.jobs.mentions import Mention, take_mentions

T = TypeVar("T")


@dataclass(frozen=True, eq=False)  # or all the events of a subclass with `eq=False` would be equal
class Event:
    """The base of everything that a job yields."""


@dataclass(frozen=True)
class Progress(Event):
    label: str
    done: int = 0
    total: int = 0  # 0 when the amount of work is unknown
    in_bytes: bool = False


@dataclass(frozen=True)
class Delayed(Progress):
    """The job cannot go on for now: it is in a cluster's queue, or its host cannot be reached."""


@dataclass(frozen=True)
class Notice(Event):
    """Something the user should know about a result, such as text that was cut."""

    text: str
    warning: bool = True
    options: tuple[Mention, ...] = field(default=(), compare=False)  # that the text names

    def __post_init__(self) -> None:
        text, named = take_mentions(self.text)
        vars(self).update(text=text, options=self.options + named)


@dataclass(frozen=True)
class ModelNeeded(Event):
    """The job is about to open it. A command downloads it now. The window only ever does so on a click."""

    name: str
    precision: str = "compact"  # at which it must fit in memory
    tokenizer_only: bool = False


@dataclass(frozen=True)
class Unavailable(Event):
    """In place of a result that this model or text cannot give. It is no failure."""

    reason: str


@dataclass(frozen=True)
class Idle(Event):
    """The job is waiting for another computer. It yields only so that it can be cancelled."""


@dataclass
class Control:
    """How another thread ends a run after its present step. Either way it can be resumed."""

    stop: bool = False  # validate, and keep the best model so far
    pause: bool = False


def quietly(steps: "Steps[T]") -> "Steps[T]":
    """The same work, without its notices."""
    try:
        while True:
            event = next(steps)
            if not isinstance(event, Notice):
                yield event
    except StopIteration as end:
        value: T = end.value
        return value
    finally:
        steps.close()


def as_part_of(progress: Progress, steps: "Steps[T]") -> "Steps[T]":
    """The same work, which reports the whole job's progress and not its own."""
    try:
        while True:
            next(steps)
            yield progress
    except StopIteration as end:
        value: T = end.value
        return value


def all_of(job: "Job", kind: type[T], most: int | None = None) -> "Steps[list[T]]":
    """Run a job inside another. Its progress and notices pass on, and its last results are returned."""
    results = deque[T](maxlen=most)
    with closing(job):
        for event in job:
            if isinstance(event, kind):
                results.append(event)
            elif isinstance(event, Progress | Notice | ModelNeeded):
                yield event
    return list(results)


def last_of(job: "Job", kind: type[T]) -> "Steps[T]":
    return (yield from all_of(job, kind, 1))[0]


def timed(steps: "Steps[T]") -> "Steps[tuple[T, float]]":
    """The same work, and its seconds without those that it was made to wait."""
    seconds, resumed = 0.0, time.perf_counter()
    try:
        while True:
            event = next(steps)
            seconds += time.perf_counter() - resumed
            yield event
            resumed = time.perf_counter()
    except StopIteration as end:
        return end.value, seconds + time.perf_counter() - resumed
    finally:
        steps.close()


Job: TypeAlias = Generator[Event, None, None]
# Part of a job, used with `yield from`: it yields events and returns a value.
Steps: TypeAlias = Generator[Event, None, T]
