"""On a cluster, interactive work goes to a second server, which srun starts on a compute node."""

import subprocess
import threading
import time
import uuid

from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Idle, Progress, Steps
from core.remote import slurm
from core.remote.connection import Connection, ConnectionLost, Opening
from core.remote.detached import CLOZELAB
from core.storage.hosts import Host

_ASK_SECONDS = 3


class Allocation:
    """It begins with the first job that needs it, and ends when it has been idle for the host's limit."""

    def __init__(self, host: Host) -> None:
        self._host, self._name = host, f"clozelab-{uuid.uuid4().hex[:6]}"
        self._lock, self._jobs, self._asked = threading.Lock(), 0, 0.0
        self._connection: Connection | None = None
        self._opening: Opening[Connection] | None = None
        self._timer: threading.Timer | None = None

    def call(self, method: str, *arguments: object) -> Steps[None]:
        with self._lock:
            self._jobs += 1
        try:
            connection = yield from self._open().wait(self._report)
            yield from connection.call(method, *arguments)
        except ConnectionLost as error:
            raise ClozelabError(f"{error} Its time may have run out. Try again, for a new one.") from error
        finally:
            with self._lock:
                self._jobs -= 1
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(60 * self._host.idle_limit, self._end_if_idle)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _end_if_idle(self) -> None:
        with self._lock:
            if not self._jobs:
                self.close()

    def _open(self) -> Opening[Connection]:
        with self._lock:
            if not (self._opening and self._connection and self._connection.is_open):
                options, pipe = slurm.resources(self._host, is_training=False)[0], subprocess.PIPE
                words = [slurm.program("srun"), f"--job-name={self._name}", *options, *CLOZELAB, "--serve"]
                process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=pipe)
                self._connection = connection = Connection(f"the allocation on {self._host.name}", process)
                self._opening = Opening(lambda: _greeted(connection))
            return self._opening

    def _report(self) -> Event:
        if time.monotonic() < self._asked + _ASK_SECONDS:
            return Idle()
        self._asked = time.monotonic()
        return Progress(slurm.waiting(f"--name={self._name}") or f"Starting on {self._host.name}")


def _greeted(connection: Connection) -> Connection:
    if connection.greeting() is None:
        connection.close()
        raise ClozelabError(f"Slurm gave no allocation: {' '.join(connection.complaint().split())[-400:]}")
    return connection
