"""Runs the engine's jobs to their end: progress goes to standard error, and notices into the result."""

import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from tqdm import tqdm

from clozelab._arguments import checked_call
from clozelab._result import Result
from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Event, Job, Notice, Progress, Steps, T
from core.jobs.forking import prepare_if_forked
from core.jobs.turns import turn
from core.models.inspection import fetch_if_it_fits
from core.training.events import Control

Options = ParamSpec("Options")
Found = TypeVar("Found", bound=Event)
Made = TypeVar("Made", bound=Result)
# From `kill` or a scheduler; from a terminal that is closed; from Ctrl+Break on Windows
_REQUESTS_TO_END = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


class ClozelabWarning(UserWarning):
    """A notice that bears on whether a result is right, such as text that was cut."""


class Interrupted(KeyboardInterrupt):
    """Ctrl+C stopped a run after a whole step. `result` is what it had reached, and it can be resumed."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


def explained(function: Callable[Options, T]) -> Callable[Options, T]:
    """A wrong argument, a full disk or a lack of memory is raised as a `ClozelabError` too."""

    @wraps(function)
    def call(*given: Options.args, **named: Options.kwargs) -> T:
        arguments = checked_call(function, given, named)
        prepare_if_forked()
        try:
            return function(**arguments)  # type: ignore[call-arg]
        except ClozelabError:
            raise
        except Exception as error:
            if message := expected_message(error):
                raise ClozelabError(message) from error
            raise

    return call


class Runner:
    """For one call of the library."""

    def __init__(self) -> None:
        self._notices: dict[str, bool] = {}  # whether each is a warning

    def say(self, text: str, *, warning: bool = True) -> None:
        self._notices.setdefault(text, warning)

    def finished(self, result: Made) -> Made:
        self.warn(4)
        return replace(result, notices=list(self._notices))

    def warn(self, depth: int) -> None:
        """A script may never look at the notices, so those that matter are also Python warnings."""
        for text in (text for text, warning in self._notices.items() if warning):
            warnings.warn(text, ClozelabWarning, stacklevel=depth + 1)

    def fetch(self, model: str, precision: str = "compact", *, tokenizer_only: bool = False) -> None:
        self.value(fetch_if_it_fits(model, precision, tokenizer_only=tokenizer_only))

    def last(self, job: Job, kind: type[Found]) -> Found:
        found: dict[bool, Any] = {}
        self.value(job, lambda event: found.update({isinstance(event, kind): event}))
        result: Found = found[True]
        return result

    def every(self, job: Job, kind: type[Found]) -> list[Found]:
        found: list[Found] = []
        self.value(job, lambda event: found.extend([event] if isinstance(event, kind) else []))
        return found

    def value(self, steps: Steps[T], watch: Callable[[Event], object] = id) -> T:
        bars: dict[str, tqdm[Any]] = {}
        try:
            with closing(steps):
                while True:
                    with turn():
                        event = next(steps)
                    watch(event)
                    if isinstance(event, Notice):
                        self.say(event.text, warning=event.warning)
                    elif isinstance(event, Progress) and event.total:
                        _show(event, bars)
        except StopIteration as end:
            value: T = end.value
            return value
        finally:
            for bar in reversed(bars.values()):
                bar.close()


def _show(progress: Progress, bars: "dict[str, tqdm[Any]]") -> None:
    if progress.label not in bars:
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        bars[progress.label] = tqdm(
            desc=progress.label,
            unit="B" if progress.in_bytes else "it",
            unit_scale=progress.in_bytes,
            file=sys.stderr,
            leave=False,
            position=0,  # the steps of a job take turns on one line
            delay=1,
            miniters=0,
            mininterval=0.2 if watched else 10,  # a log file wants few lines
        )
    bar = bars[progress.label]
    bar.total = progress.total
    bar.update(progress.done - bar.n)


@contextmanager
def training(*, stops: bool = True) -> Iterator[Control]:
    """The first Ctrl+C stops and keeps the model; a second one aborts.

    So does the system's request to end, unless the caller has its own use for that signal. It never aborts,
    since a scheduler and `torchrun` may each send one.
    """
    import torch

    control = Control()

    def request_stop(number: int, _frame: object) -> None:
        if control.stop and number == signal.SIGINT:
            raise KeyboardInterrupt
        control.stop = True
        with suppress(OSError):  # the terminal may have been closed
            print("\nStopping after this step. Press Ctrl+C again to abort.", file=sys.stderr)

    with ExitStack() as restoring, torch.inference_mode(False), torch.enable_grad():
        if stops and threading.current_thread() is threading.main_thread():
            unused = (each for each in _REQUESTS_TO_END if signal.getsignal(each) == signal.SIG_DFL)
            for number in (signal.SIGINT, *unused):
                restoring.callback(signal.signal, number, signal.signal(number, request_stop))
        yield control
