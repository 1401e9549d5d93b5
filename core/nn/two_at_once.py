"""Runs two batches at once on a CPU, each on half of torch's threads.

Threads that share one matrix product all wait for the slowest at its end, about a hundred times a batch.
With batches of their own, the two halves wait for each other only after the last.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeAlias

import torch

from core.jobs.events import Progress, Steps
from core.jobs.memory import release_freed_memory
from core.jobs.tuning import owns_process

Finish: TypeAlias = Callable[[], None]
Task: TypeAlias = Callable[[], Finish]  # it does the long part of its work, and returns the short rest
_MOST_PUT_OFF = 8  # short parts, which take about as long as a small batch; each holds memory until it runs


def in_turn(tasks: Sequence[Task], progress: Progress) -> Steps[None]:
    for task in tasks:
        yield progress
        task()()


def two_at_once(tasks: Sequence[Task], progress: Progress) -> Steps[None]:
    """A few short parts are put off, so that the thread that ends first has work while it waits.

    Tasks run in turn in the library, which leaves torch's threads as they are.
    """
    threads = torch.get_num_threads()
    if len(tasks) < 2 or threads % 2 or not owns_process():
        yield from in_turn(tasks, progress)
        return

    def take_half() -> None:
        torch.get_num_threads()  # a thread's first use of torch would undo the next line
        torch.set_num_threads(threads // 2)

    with ThreadPoolExecutor(2, "clozelab-batches") as pool:
        _on_both(pool, take_half)
        torch.set_num_threads(threads)  # a new thread starts with the number that was set last
        long, short = deque[Task | Finish](tasks), deque[Task | Finish]()
        running = set[Future[Finish | None]]()
        try:
            while long or short or running:
                waiting = long if long and len(short) <= _MOST_PUT_OFF else short
                if waiting and len(running) < 2:
                    yield progress
                    running.add(pool.submit(waiting.popleft()))
                else:
                    ended, running = wait(running, return_when=FIRST_COMPLETED)
                    short.extend(filter(None, (each.result() for each in ended)))
        finally:
            while not all(each.done() for each in running):
                with suppress(KeyboardInterrupt):  # Python aborts if it exits while a thread is inside torch
                    wait(running)
            _on_both(pool, release_freed_memory)


def _on_both(pool: ThreadPoolExecutor, action: Callable[[], None]) -> None:
    both = threading.Barrier(2)  # so that one thread cannot take both turns

    def act(_: int) -> None:
        both.wait()
        action()

    try:
        list(pool.map(act, range(2)))
    finally:
        both.abort()  # or Ctrl+C between the two would leave the first waiting for good
