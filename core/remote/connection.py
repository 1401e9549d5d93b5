"""Calls to a Clozelab server, through the standard input and output of a process such as ssh or srun."""

import itertools
import queue
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, Generic

import psutil

from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Idle, Steps, T
from core.jobs.serialising import from_bytes, to_bytes
from core.lanes import Failure
from core.remote.frames import GREETING, Data, Frame, Returned, read_frame, write_frame
from core.storage.crash_log import log_crash, log_path

PING_SECONDS = 20
POLL_SECONDS = 0.05
_EXIT_SECONDS = 2


class ConnectionLost(ClozelabError):
    """It may come back, so trying again makes sense."""


class Connection:
    def __init__(self, name: str, process: "subprocess.Popen[bytes]") -> None:
        """All three of the process's streams are pipes."""
        assert process.stdin
        assert process.stdout
        self.name, self.process, self._input, self._output = name, process, process.stdin, process.stdout
        self.translate: Callable[[bytes], bytes] = bytes  # puts this computer's paths into a reply
        self._inboxes = dict[int, "queue.SimpleQueue[Frame]"]()
        self._numbers, self._writing, self._ended = itertools.count(1), threading.Lock(), threading.Event()
        self._complaints = deque[bytes](maxlen=40)
        self._listening = _started(lambda: self._complaints.extend(process.stderr or ()))

    @property
    def is_open(self) -> bool:
        return not self._ended.is_set()

    def greeting(self) -> str | None:
        """Waits for the server's version. None if the process ended first."""
        for line in self._output:
            if GREETING in line:
                _started(self._read), _started(self._ping)
                return line.partition(GREETING)[2].decode(errors="replace").strip()
        return None

    def complaint(self) -> str:
        """What the process wrote to standard error, once it has ended."""
        self._listening.join(0.5)  # a shared ssh connection may keep the pipe open
        return b"".join(self._complaints.copy()).decode(errors="replace").strip()

    def call(self, method: str, *arguments: object, data: Iterable[Event] = ()) -> Steps[Any]:
        """A method of the server: its events, and its value. `data` is what to send it, among progress."""
        number, inbox, has_ended = next(self._numbers), queue.SimpleQueue[Frame](), False
        self._inboxes[number] = inbox
        try:
            self._write(Frame("call", number, to_bytes([method, *arguments])))
            for piece in data:
                if not inbox.empty():  # the server has refused it
                    break
                if isinstance(piece, Data):
                    self._write(Frame("data", number, piece.content))
                else:
                    yield piece
            value = None
            while (frame := (yield from self._next(inbox))).kind not in ("end", "fail"):
                event = Data(frame.content) if frame.kind == "data" else self.decoded(frame.content, Event)
                if isinstance(event, Returned):
                    value = event.value
                else:
                    yield event
            has_ended = True
            if frame.kind == "fail":
                raise self.error_of(self.decoded(frame.content, Failure))
            return value
        finally:
            del self._inboxes[number]
            if not has_ended:
                with suppress(ConnectionLost):
                    self._write(Frame("cancel", number))

    def tell(self, method: str, *arguments: object) -> None:
        """A call whose reply nobody waits for."""
        self._write(Frame("call", next(self._numbers), to_bytes([method, *arguments])))

    def decoded(self, content: bytes, kind: Any) -> Any:
        if not isinstance(value := from_bytes(self.translate(content)), kind):
            raise ClozelabError(f"{self.name} sent something that is no reply of Clozelab's.")
        return value

    def error_of(self, failure: Failure) -> ClozelabError:
        message = failure.message
        if failure.details:
            log_crash(RuntimeError(f"On {self.name}: {failure.details}"))
            message = f"On {self.name}: {message} The details are in {log_path()}."
        error = ClozelabError(message)
        error.options = failure.options
        return error

    def close(self) -> None:
        """The server ends when its input does."""
        self._ended.set()
        if self._writing.acquire(timeout=0.5):
            with suppress(OSError):
                self._input.close()
            self._writing.release()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_EXIT_SECONDS)
        self.terminate()

    def terminate(self) -> None:
        """With its children, since a shell may stand between us and ssh."""
        if self.process.poll() is None:
            with suppress(psutil.Error):
                for each in psutil.Process(self.process.pid).children(recursive=True):
                    each.terminate()
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_EXIT_SECONDS)

    def _lost(self) -> ConnectionLost:
        self._ended.set()
        last = self.complaint().rpartition("\n")[2].strip().rstrip(".")
        return ConnectionLost(f"The connection to {self.name} was lost{f' ({last})' * bool(last)}.")

    def _next(self, inbox: "queue.SimpleQueue[Frame]") -> Steps[Frame]:
        while self.is_open or not inbox.empty():
            with suppress(queue.Empty):
                return inbox.get(timeout=POLL_SECONDS)
            yield Idle()
        raise self._lost()

    def _write(self, frame: Frame) -> None:
        try:
            with self._writing:
                write_frame(self._input, frame)
        except (OSError, ValueError) as error:
            raise self._lost() from error

    def _read(self) -> None:
        while frame := read_frame(self._output):
            if inbox := self._inboxes.get(frame.number):
                inbox.put(frame)
        self.close()

    def _ping(self) -> None:
        """A server that hears nothing ends, even if its own ssh never learns that we have gone."""
        with suppress(ConnectionLost):
            while not self._ended.wait(PING_SECONDS):
                self._write(Frame("ping", 0))


def _started(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name="connection", daemon=True)
    thread.start()
    return thread


class Opening(Generic[T]):
    """Opens something on a thread of its own. Every job that needs it waits for the same attempt."""

    def __init__(self, work: Callable[[], T]) -> None:
        self.outcome = Future[T]()

        def attempt() -> None:
            try:
                self.outcome.set_result(work())
            except BaseException as error:
                self.outcome.set_exception(error)

        _started(attempt)

    @property
    def opened(self) -> T | None:
        return self.outcome.result() if self.outcome.done() and not self.outcome.exception() else None

    def wait(self, report: Callable[[], Event]) -> Steps[T]:
        while not wait([self.outcome], POLL_SECONDS).done:
            yield report()
        return self.outcome.result()
