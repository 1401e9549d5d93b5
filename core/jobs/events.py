"""A job is a generator of frozen events. It can be cancelled, or made to wait, at every yield."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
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


Job: TypeAlias = Generator[Event, None, None]
# Part of a job, used with `yield from`: it yields events and returns a value.
Steps: TypeAlias = Generator[Event, None, T]
