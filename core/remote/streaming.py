"""Decoding gives all that it has written again after every step. Only what is new need travel."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import Any

from core.decoding.results import Continuation, Generated
from core.decoding.trace import BeamTree, Reasons
from core.jobs.events import Job


@dataclass(frozen=True)
class Longer:
    """Stands for a tuple: so many items of the one before, and then these."""

    kept: int
    added: tuple[Any, ...]


def _each_tuple(old: Any, new: Any, change: Callable[[Any, Any], object]) -> Any:
    if isinstance(new, Generated):
        columns = (_each_tuple(*pair, change) for pair in zip(old.columns, new.columns, strict=True))
        return replace(new, columns=tuple(columns))
    if isinstance(new, Continuation | BeamTree) and old is not None:
        names = (each.name for each in fields(new))
        return replace(
            new, **{name: _each_tuple(getattr(old, name), getattr(new, name), change) for name in names}
        )
    if isinstance(new, Reasons):
        return Reasons(*(_each_tuple(*pair, change) for pair in zip(old, new, strict=True)))
    return change(old, new) if type(old) is tuple and isinstance(new, tuple | Longer) else new


def _shortened(old: tuple[Any, ...], new: tuple[Any, ...]) -> Longer:
    kept = min(len(old), len(new))
    if new[:kept] != old[:kept]:  # a beam search has a new leader
        kept = next(at for at in range(kept) if old[at] != new[at])
    return Longer(kept, new[kept:])


def _whole(old: tuple[Any, ...], new: Longer) -> tuple[Any, ...]:
    return old[: new.kept] + new.added


def only_news(job: Job) -> Job:
    before = None
    with closing(job):
        for event in job:
            yield _each_tuple(before, event, _shortened) if before and isinstance(event, Generated) else event
            before = event if isinstance(event, Generated) else before


def made_whole(job: Job) -> Job:
    before = None
    with closing(job):
        for event in job:
            if isinstance(event, Generated):
                event = before = _each_tuple(before, event, _whole) if before else event
            yield event
