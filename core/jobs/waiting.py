"""Lets a job go on yielding while it waits for a call that cannot."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from core.jobs.events import Event, Steps, T

_POLL_SECONDS = 0.05
_CLEAN_UP_SECONDS = 0.5


def abandonable(call: Callable[[threading.Event], T], report: Callable[[], Event]) -> Steps[T]:
    """Run `call` on a daemon thread, and yield `report()` until it returns.

    Cancelling sets the flag that `call` was given, and leaves the thread behind if it does not react.
    """
    abandoned = threading.Event()
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(abandoned))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, name="clozelab-abandonable", daemon=True)
    thread.start()
    try:
        while not wait([outcome], _POLL_SECONDS).done:
            yield report()
        return outcome.result()
    finally:
        abandoned.set()
        thread.join(_CLEAN_UP_SECONDS)
