"""One connection to each host, shared by all the jobs of this process."""

import atexit
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.jobs.errors import ClozelabError
from core.jobs.events import ModelNeeded, Progress, Steps
from core.remote import ssh
from core.remote.connection import Connection, ConnectionLost, Opening
from core.remote.mirror import Mirror, below_root, whole_path
from core.storage.hosts import Host, client_id
from core.storage.paths import data_folder

_SHARED_FAILURE_SECONDS = 1.0  # jobs that begin together get one answer, and not a password dialog each


@dataclass(eq=False)
class Session:
    host: Host
    connection: Connection
    mirror: Mirror
    # What the host is known to have, so that most jobs cost one round trip
    sent: dict[object, object] = field(default_factory=dict)
    models: set[ModelNeeded] = field(default_factory=set)
    sending: dict[str, object] = field(default_factory=dict)  # each tree under way, and whose it is
    answers: dict[Path, float] = field(default_factory=dict)  # until when a file needs no new question
    listed: tuple[frozenset[str], ...] = (frozenset(), frozenset())  # its models, and its tokenizers

    def call(self, method: str, *arguments: object, **named: Any) -> Steps[Any]:
        return self.connection.call(method, *arguments, **named)


class Closed(ClozelabError):
    """The window is closing, so nothing is tried again. Runs go on without it."""


class _Line:
    def __init__(self, host: Host) -> None:
        self.host, self.is_closed = host, False
        self.opening: Opening[Session] | None = None
        self._begun, self._failed = list[Connection](), 0.0

    def attempt(self) -> Opening[Session]:
        opening = self.opening
        if opening and opening.outcome.done():
            session = opening.opened
            is_good = session.connection.is_open if session else time.monotonic() < self._failed
            opening = opening if is_good else None
        self.opening = opening or Opening(self._open)
        return self.opening

    def close(self) -> None:
        self.is_closed = True
        for connection in self._begun:
            connection.close()

    def _open(self) -> Session:
        try:
            self._begun = [each for each in self._begun if each.process.poll() is None]
            return _begin(self.host, ssh.connect(self.host, self._begun))
        finally:
            self._failed = time.monotonic() + _SHARED_FAILURE_SECONDS


def _begin(host: Host, connection: Connection) -> Session:
    client, working = client_id(), Path.cwd()
    call = connection.call("begin", host, client, below_root(whole_path(data_folder())), below_root(working))
    try:
        while True:
            next(call)
    except StopIteration as end:
        root = str(end.value)
    except ClozelabError:
        connection.close()
        raise
    connection.translate = (mirror := Mirror(root, working)).here
    return Session(host, connection, mirror)


_lines, _lock = dict[tuple[Host, Path], _Line](), threading.Lock()


class Link:
    """One job's way to a host. It connects as often as it is asked to, until `disconnect` is called."""

    def __init__(self, host: Host) -> None:
        with _lock:
            self._line = _lines.setdefault((host, data_folder()), _Line(host))

    @property
    def is_closed(self) -> bool:
        return self._line.is_closed

    @property
    def session(self) -> Session | None:
        """The one that is open now."""
        session = self._line.opening and self._line.opening.opened
        return session if session and session.connection.is_open else None

    def connect(self) -> Steps[Session]:
        name = self._line.host.name
        with _lock:
            opening = None if self.is_closed else self._line.attempt()
        try:
            if opening:
                return (yield from opening.wait(lambda: Progress(f"Connecting to {name}")))
        except ConnectionLost:
            if not self.is_closed:
                raise
        raise Closed(f"The connection to {name} was closed.")


@atexit.register
def disconnect(name: str | None = None) -> None:
    """From one host, or from all."""
    with _lock:
        lines = [_lines.pop(key) for key in list(_lines) if name in (None, key[0].name)]
    for line in lines:
        line.close()
