"""Runs a request to its end: progress goes to standard error, and notices into the result."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from clozelab._arguments import request_of
from core.jobs.errors import ClozelabError, expected_message
from core.jobs.events import Control, Event, ModelNeeded, Notice, Progress, Steps, T, Unavailable
from core.jobs.forking import prepare_if_forked
from core.jobs.memory import collecting_rarely
from core.jobs.mentions import flag
from core.jobs.options import parameters_of
from core.jobs.requests import Operation, Result, TrainingRequest
from core.jobs.turns import turn
from core.models.inspection import fetch_if_it_fits
from core.models.requests import only_in_memory
from core.remote.entry import job_for
from core.training.events import Outlook, Submitted

# From `kill` or a scheduler; from a terminal that is closed; from Ctrl+Break on Windows
_REQUESTS_TO_END = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
_WHERE = ("host", "host_command")


class ClozelabWarning(UserWarning):
    """A notice that bears on whether a result is right, such as text that was cut."""


class Interrupted(KeyboardInterrupt):
    """Ctrl+C stopped a run after a whole step. `result` is what it had reached, and it can be resumed."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


@contextmanager
def explained() -> Iterator[None]:
    """A full disk or a lack of memory is raised as a `ClozelabError` too."""
    prepare_if_forked()
    try:
        yield
    except Exception as error:
        if isinstance(error, ClozelabError) or not (message := expected_message(error)):
            raise
        raise ClozelabError(message) from error


class Runner:
    """For one call of the library, or one command."""

    def __init__(self) -> None:
        self._notices: dict[str, bool] = {}  # whether each is a warning
        self._control = Control()
        self._result: Result | Unavailable | None = None

    def call(self, operation: type[Operation], arguments: Mapping[str, Any]) -> Result:
        own = {name: value for name, value in arguments.items() if name in parameters_of(operation)}
        with explained(), request_of(operation, own) as request:
            host, command = (str(arguments.get(name) or "") * (name not in own) for name in _WHERE)
            if command and not host:
                raise ClozelabError(f"{flag('host_command')} works only with {flag('host')}.")
            job, is_elsewhere = job_for(request, host, self._control, None, command)
            is_training = isinstance(request, TrainingRequest)
            with stopping(self._control, only_on_ctrl_c=is_elsewhere) if is_training else nullcontext():
                self.value(job, operation.result)
        assert self._result
        if isinstance(self._result, Unavailable):
            raise ClozelabError(self._result.reason)
        result = replace(self._result, notices=list(self._notices))
        if result.interruption:  # a loop over several runs must not go on, as if this one had finished
            raise Interrupted(result.interruption, result)
        return result

    def warn(self) -> None:
        """A script may never look at the notices, so those that matter are also Python warnings."""
        for text in (text for text, warning in self._notices.items() if warning):
            warnings.warn(text, ClozelabWarning, stacklevel=3)

    def value(self, steps: Steps[T], result: type[Result] = Result) -> T:
        bars: dict[str, tqdm[Any]] = {}
        try:
            with closing(steps), _gradients(), collecting_rarely():
                while True:
                    try:
                        with turn():
                            event = next(steps)
                        self._take(event, result, bars)
                    except KeyboardInterrupt as interrupt:  # the job may still give what it has so far
                        self._take(steps.throw(interrupt), result, bars)
        except StopIteration as end:
            value: T = end.value
            return value
        finally:
            for bar in reversed(bars.values()):
                bar.close()

    def _take(self, event: Event, result: type[Result], bars: "dict[str, tqdm[Any]]") -> None:
        if isinstance(event, Notice):
            self._notices.setdefault(event.text, event.warning)
        elif isinstance(event, result | Unavailable):
            self._result = event
        elif isinstance(event, Submitted):
            print(f"Training on {event.host}. It goes on there even if this program ends.", file=sys.stderr)
        elif isinstance(event, Outlook):  # it is of use only before the work
            print(event.sentence, file=sys.stderr)
        elif isinstance(event, ModelNeeded):
            self._fetch(event, bars)
        elif isinstance(event, Progress) and event.total:
            _show(event, bars)

    def _fetch(self, needed: ModelNeeded, bars: "dict[str, tqdm[Any]]") -> None:
        if model := only_in_memory(needed.name):
            raise ClozelabError(
                f"{model.folder} has changed since {model.name} was loaded. Load it again; or export the "
                "loaded model for transformers, and use that folder."
            )
        with closing(
            fetch_if_it_fits(needed.name, needed.precision, tokenizer_only=needed.tokenizer_only)
        ) as job:
            for event in job:
                if self._control.stop:  # nothing has been learned yet
                    raise KeyboardInterrupt
                self._take(event, Result, bars)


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
def _gradients() -> Iterator[None]:
    """A notebook may have left them switched off."""
    with ExitStack() as restoring:
        if torch := sys.modules.get("torch"):
            restoring.enter_context(torch.inference_mode(False))
            restoring.enter_context(torch.enable_grad())
        yield


@contextmanager
def stopping(control: Control, *, only_on_ctrl_c: bool = False) -> Iterator[None]:
    """The first Ctrl+C stops and keeps the model; a second one aborts.

    So does the system's request to end, unless the caller has its own use for that signal. It never aborts,
    since a scheduler and `torchrun` may each send one. A run on a host is stopped `only_on_ctrl_c`.
    """

    def request_stop(number: int, _frame: object) -> None:
        if control.stop and number == signal.SIGINT:
            raise KeyboardInterrupt
        control.stop = True
        with suppress(OSError):  # the terminal may have been closed
            print("\nStopping after this step. Press Ctrl+C again to abort.", file=sys.stderr)

    with ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            unused = (each for each in _REQUESTS_TO_END if signal.getsignal(each) == signal.SIG_DFL)
            for number in (signal.SIGINT, *(() if only_on_ctrl_c else unused)):
                restoring.callback(signal.signal, number, signal.signal(number, request_stop))
        yield
