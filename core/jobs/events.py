"""A job is a generator of frozen events. It can be cancelled, or made to wait, at every yield."""

import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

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
class Notice(Event):
    """Something the user should know about a result, such as text that was cut."""

    text: str
    warning: bool = True


@dataclass(frozen=True)
class Unavailable(Event):
    """In place of a result that this model or text cannot give. It is no failure."""

    reason: str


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


def last_of(job: "Job", kind: type[T]) -> "Steps[T]":
    """Run a job inside another. Its progress and notices pass on, and its result is returned."""
    results = []
    try:
        for event in job:
            if isinstance(event, kind):
                results = [event]
            elif isinstance(event, Progress | Notice):
                yield event
    finally:
        job.close()
    return results[0]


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
