"""`clozelab --serve`: what ssh starts on a host. It answers calls on standard input until that ends."""

import os
import queue
import shutil
import sys
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from core.jobs.errors import ClozelabError
from core.jobs.events import Idle, Job, ModelNeeded, Steps
from core.jobs.requests import Request
from core.jobs.serialising import from_bytes, to_bytes
from core.lanes import Failure, Finished, Lane, Message, Ticket, run_apart, start_lanes
from core.models.sources.locating import fetch_model, find_folder
from core.remote import server_files, slurm
from core.remote.allocation import Allocation
from core.remote.connection import PING_SECONDS, POLL_SECONDS
from core.remote.detached import Detached, Lacking, Order, for_the_client, naming_the_host
from core.remote.frames import GREETING, Data, Frame, Returned, build, read_frame, write_frame
from core.remote.server_files import Store, Tree, Upload, Wanted
from core.remote.streaming import only_news
from core.storage.decisions import Decision, DecisionStore
from core.storage.hosts import Host
from core.storage.paths import data_folder

_SILENT_SECONDS, _ENDING_SECONDS = 6 * PING_SECONDS, 1.5
_CHUNKS_AHEAD, _OLD_SECONDS = 16, 3600


class Calls:
    """Each public method can be called by the client. One that is a generator streams its events."""

    def __init__(self) -> None:
        self.host = Host("host")
        self.allocation: Allocation | None = None
        self._folder = Path()

    def begin(self, host: Host, client: str, home: str, working: str) -> str:
        """Returns the root of the client's files. `home` and `working` are folders below it."""
        self.host, self._folder = host, data_folder() / "clients" / client
        self._folder.mkdir(parents=True, exist_ok=True)
        self._folder = self._folder.resolve()
        self._folder.chmod(0o700)
        root = self._folder / "files"
        (root / working).mkdir(parents=True, exist_ok=True)
        os.chdir(root / working)
        os.environ["CLOZELAB_HOME"] = str(root / home)
        self.allocation = Allocation(host) if host.slurm and slurm.is_cluster() else None
        return str(root)

    def run(self, request: Request, _lane: Lane) -> Job:
        with closing(only_news(request.events())) as events:
            for event in events:
                if not isinstance(event, ModelNeeded):
                    yield for_the_client(event)
                elif not self.has(event):
                    yield Lacking(event)
                    return

    def run_lightly(self, request: Request, lane: Lane) -> Job:
        """For work that a login node may do, such as tokenizing or listing the models."""
        return self.run(request, lane)

    def has(self, needed: ModelNeeded) -> bool:
        return find_folder(needed.name, tokenizer_only=needed.tokenizer_only) is not None

    def download(self, needed: ModelNeeded) -> Job:
        return fetch_model(needed.name, tokenizer_only=needed.tokenizer_only)

    def decide(self, path: str, checksum: str, task: str, decided: Mapping[str, Decision]) -> None:
        DecisionStore(path, checksum, task).replace(decided)

    def compare(self, trees: Sequence[Tree]) -> Steps[list[tuple[int, str]]]:
        return self._store().compare(trees)

    def receive(self, uploads: Sequence[Upload], chunks: Iterator[bytes | None]) -> Job:
        for folder in {Path(each.path).parent for each in uploads}:
            for left in folder.glob(".*.partial"):  # by a server that was killed
                if left.is_file() and left.stat().st_mtime < time.time() - _OLD_SECONDS:
                    left.unlink()
        return self._store().receive(uploads, chunks)

    def offer(self, wanted: Sequence[Wanted], job: str) -> Steps[bool]:
        """Returns whether that job was still training when the files were read."""
        is_active = self.is_training(job)
        yield from server_files.offer(wanted, self._store())
        return is_active

    def remove(self, places: Sequence[Wanted]) -> None:
        for each in places:
            server_files.remove(self._store().find(each))

    def sizes(self) -> dict[str, int]:
        found = dict[str, int]()
        for path in (Path(at, name) for at, _, names in os.walk(self._folder / "files") for name in names):
            with suppress(OSError):
                found |= {str(path): path.stat().st_size} if path.is_file() else {}
        return found

    def remove_all(self) -> None:
        if any(Detached(each).is_active for each in (self._folder / "jobs").glob("*/")):
            raise ClozelabError(f"A run is still training on {self.host.name}. Stop it first.")
        shutil.rmtree(self._folder)

    def submit(self, order: Order) -> None:
        self._job(order.folder).submit(order)

    def has_job(self, folder: str) -> bool:
        return bool(self._job(folder).state())

    def is_training(self, folder: str | Path) -> bool:
        return self._job(folder).is_active

    def follow(self, folder: str, offset: int) -> Job:
        return self._job(folder).follow(offset, self.host.name)

    def steer(self, folder: str, wish: str) -> None:
        self._job(folder).steer(wish)

    def forget(self, folder: str) -> None:
        """The client has seen it end."""
        if not (job := self._job(folder)).is_active:
            job.forget()

    def _job(self, folder: str | Path) -> Detached:
        return Detached.of(self._folder / "jobs", folder)

    def _store(self) -> Store:
        return Store(self._folder / "checksums", self._folder / "files" / "replaced runs", self.is_training)


class Server:
    def __init__(self, output: IO[bytes]) -> None:
        self._output, self._writing, self._calls = output, threading.Lock(), Calls()
        self._lanes, self._threads = start_lanes(self._post), list[threading.Thread]()
        self._numbers, self._chunks = dict[Ticket, int](), dict[int, "queue.Queue[bytes]"]()
        self.heard = time.monotonic()

    def read(self, source: IO[bytes]) -> None:
        while frame := read_frame(source):
            self.heard = time.monotonic()
            if frame.kind == "call":
                self._call(frame)
            elif frame.kind == "data":
                self._pass_on(frame)
            elif frame.kind == "cancel":
                for ticket, number in self._numbers.copy().items():
                    if number == frame.number:
                        ticket.cancelled = True
                        self._forget(ticket)

    def close(self) -> None:
        """Jobs get a moment to remove their half-written files."""
        for ticket in self._numbers.copy():
            ticket.cancelled = True
        deadline = time.monotonic() + _ENDING_SECONDS
        for worker in self._lanes.values():
            worker.close()
        for join in (*(each.join for each in self._threads), *(each.join for each in self._lanes.values())):
            join(max(0.0, deadline - time.monotonic()))
        if self._calls.allocation:
            self._calls.allocation.close()

    def _call(self, frame: Frame) -> None:
        method, *arguments = from_bytes(frame.content)
        if method == "receive":
            self._chunks[frame.number] = queue.Queue(_CHUNKS_AHEAD)
            arguments.append(_taken_from(self._chunks[frame.number]))
        ticket = Ticket(self._frames(frame.number, method, arguments))
        self._numbers[ticket] = frame.number
        if method == "run" and not self._calls.allocation:
            self._lanes[arguments[1]].submit(ticket)
        else:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), run_apart(ticket, self._post)]

    def _pass_on(self, frame: Frame) -> None:
        while chunks := self._chunks.get(frame.number):  # it goes when the call ends
            with suppress(queue.Full):
                chunks.put(frame.content, timeout=POLL_SECONDS)
                return

    def _frames(self, number: int, method: str, arguments: list[Any]) -> Job:
        with naming_the_host(self._calls.host.name), closing(self._events(method, arguments)) as events:
            for event in events:
                if isinstance(event, Data):
                    yield Frame("data", number, event.content)
                else:
                    yield event if isinstance(event, Idle) else Frame("event", number, to_bytes(event))

    def _events(self, method: str, arguments: list[Any]) -> Job:
        if method == "run" and self._calls.allocation:
            yield from self._calls.allocation.call(method, *arguments)
            return
        value = getattr(self._calls, method)(*arguments)
        if isinstance(value, Generator):
            value = yield from value
        yield Returned(value)

    def _forget(self, ticket: Ticket) -> int:
        self._chunks.pop(number := self._numbers.pop(ticket, 0), None)
        return number

    def _post(self, ticket: Ticket, message: Message) -> None:
        if isinstance(message, Finished):
            message = Frame("end", self._forget(ticket))
        elif isinstance(message, Failure):
            message = Frame("fail", self._forget(ticket), to_bytes(message))
        assert isinstance(message, Frame)
        with self._writing, suppress(OSError):  # the client has gone, and the input will end too
            write_frame(self._output, message)


def _taken_from(chunks: "queue.Queue[bytes]") -> Iterator[bytes | None]:
    while True:
        try:
            yield chunks.get(timeout=POLL_SECONDS)
        except queue.Empty:
            yield None


def serve() -> int:
    os.umask(0o077)
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing which a library prints is taken for a frame
    output.write(b"\n%s%s\n" % (GREETING, build().encode()))
    output.flush()
    server = Server(output)
    reading = threading.Thread(target=server.read, args=[sys.stdin.buffer], daemon=True)
    reading.start()
    while reading.is_alive() and time.monotonic() < server.heard + _SILENT_SECONDS:
        reading.join(1)
    server.close()
    os._exit(0)  # a thread may still be inside torch
