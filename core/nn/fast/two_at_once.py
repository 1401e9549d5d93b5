"""Runs two batches at once on a CPU, each on half of torch's threads.

Threads that share one batch wait for each other after every operator, and some operators use only one.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

import torch

from core.jobs.events import T


@contextmanager
def two_at_once(run: Callable[[T], None]) -> Iterator[Callable[[T], None]]:
    """Gives a function that starts `run` as soon as a thread is free. Leaving waits for both threads."""
    threads, running = torch.get_num_threads(), set[Future[None]]()

    def take_half() -> None:
        torch.get_num_threads()  # a thread's first use of torch would undo the next line
        torch.set_num_threads(threads // 2)
        with ThreadPoolExecutor(1) as other:  # new threads get the number that was set last, so put it back
            other.submit(torch.set_num_threads, threads)

    def start(batch: T) -> None:
        for ended in wait(running, return_when=FIRST_COMPLETED).done if len(running) > 1 else ():
            running.remove(ended)
            ended.result()
        running.add(pool.submit(run, batch))

    with ThreadPoolExecutor(2, "clozelab-batches", take_half) as pool:
        yield start
        for each in running:
            each.result()
