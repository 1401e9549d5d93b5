"""Runs two batches at once on a CPU, each on half of torch's threads.

Threads that share one matrix product all wait for the slowest at its end, about a hundred times a batch.
With batches of their own, the two halves wait for each other only after the last.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import torch

from core.jobs.events import Progress, Steps
from core.jobs.memory import release_freed_memory
from core.jobs.tuning import owns_process


def in_turn(tasks: Sequence[Callable[[], None]], progress: Progress) -> Steps[None]:
    for task in tasks:
        yield progress
        task()


def two_at_once(tasks: Sequence[Callable[[], None]], progress: Progress) -> Steps[None]:
    """A step starts one task. They run in turn in the library, which leaves torch's threads as they are."""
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
        try:
            running = set[Future[None]]()
            for task in tasks:
                running = _after_one(running) if len(running) == 2 else running
                yield progress
                running.add(pool.submit(task))
            while running:
                running = _after_one(running)
        finally:
            _on_both(pool, release_freed_memory)


def _after_one(running: set[Future[None]]) -> set[Future[None]]:
    """The tasks that still run when one has ended. Its error, if any, is raised here."""
    ended, others = wait(running, return_when=FIRST_COMPLETED)
    for each in ended:
        each.result()
    return others


def _on_both(pool: ThreadPoolExecutor, action: Callable[[], None]) -> None:
    both = threading.Barrier(2)  # so that one thread cannot take both turns

    def act(_: int) -> None:
        both.wait()
        action()

    try:
        list(pool.map(act, range(2)))
    finally:
        both.abort()  # or Ctrl+C between the two would leave the first waiting for good
