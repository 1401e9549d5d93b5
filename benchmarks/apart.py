"""Peers run in a process of their own, so that Clozelab's settings for torch neither help nor hinder them."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib import import_module
from multiprocessing import get_context
from typing import Any

PLAIN_ENVIRONMENT = dict(os.environ)  # this module is imported before torch is tuned

_made: list[Any] = []  # in the peers' process


def _begin(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)


def _make(name: str, *arguments: object) -> int:
    module, _, maker = name.rpartition(".")
    _made.append(getattr(import_module(f"benchmarks.{module or 'peers'}"), maker)(*arguments))
    return len(_made) - 1


def _call(number: int, *arguments: object) -> Any:
    return _made[number](*arguments)


@cache
def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), _begin, (PLAIN_ENVIRONMENT,))


def peer(name: str, *arguments: object) -> Callable[..., Any]:
    """Makes one of `peers`, or `module.name`, there. A call takes under a millisecond more than here."""
    work = partial(_call, _process().submit(_make, name, *arguments).result())
    return lambda *given: _process().submit(work, *given).result()


def dismiss_peers() -> None:
    _process().shutdown()
    _process.cache_clear()
