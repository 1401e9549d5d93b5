"""Training on a host has a folder and a process of its own, so that it outlives the connection.

The process appends its events to a log there, which a server reads from wherever its client left off. A
file named `stop`, `pause` or `cancel` steers it.
"""

import errno
import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from core.jobs.errors import ClozelabError
from core.jobs.events import Delayed, Event, Idle, Job, ModelNeeded
from core.jobs.requests import Result, TrainingRequest
from core.jobs.serialising import from_bytes, to_bytes
from core.remote import slurm
from core.remote.frames import Data
from core.storage.files import read_json, staged_file, write_json
from core.storage.hosts import Host

CLOZELAB = (sys.executable, "-P", "-m", "clozelab")  # -P, since the working folder holds the user's files
_NO_ROOM = (errno.EDQUOT, errno.ENOSPC, errno.EFBIG)
_READ_BYTES, _READ_SECONDS, _CHECK_SECONDS, _SLURM_SECONDS = 2**20, 0.03, 1, 5


@dataclass(frozen=True)
class Lacking(Event):
    """The job ended because the host lacks this model. The client provides it, and asks again."""

    needed: ModelNeeded


@dataclass(frozen=True)
class Order:
    request: TrainingRequest
    folder: str  # of the run or the experiment
    host: Host
    token: str  # an order that is sent twice, over a bad connection, is carried out once
    gpus: int = 0


def for_the_client(event: Event) -> Event:
    """It has the request already."""
    return replace(event, request=None) if isinstance(event, Result) else event


@contextmanager
def naming_the_host(name: str) -> Iterator[None]:
    """The client would show the file's path as one of its own, and seem to blame its own disk."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise ClozelabError(
            f"Your quota or the disk on {name} is full ({os.strerror(error.errno)}). Free some space there: "
            "Clozelab's own files can be removed under Device in Settings, or with “clozelab host-files”."
        ) from error


class Detached:
    def __init__(self, folder: Path) -> None:
        self.folder, self.events, self.log = folder, folder / "events", folder / "log"
        self._state = folder / "state.json"

    @classmethod
    def of(cls, jobs: Path, trained: str | Path) -> "Detached":
        return cls(jobs / hashlib.sha256(os.fsencode(trained)).hexdigest()[:16])

    def order(self) -> Order:
        order: Order = from_bytes((self.folder / "order").read_bytes())
        return order

    def state(self) -> dict[str, Any]:
        return read_json(self._state) if self._state.is_file() else {}

    def marks(self) -> set[str]:
        """Listing the folder sees another node's new file sooner than asking for it by name."""
        return {each.name for each in self.folder.glob("*")}

    def mark(self, name: str) -> None:
        (self.folder / name).touch()

    def waiting(self) -> str | None:
        """Why it waits. It is "" while it runs, and None once its process has ended."""
        if job := (state := self.state()).get("slurm"):
            return slurm.waiting(f"--jobs={job}")
        with suppress(psutil.Error, KeyError):
            process = psutil.Process(state["pid"])
            if str(self.folder) in process.cmdline():  # its number may have gone to another program
                return ""
        return None

    @property
    def is_active(self) -> bool:
        return self._state.is_file() and "done" not in self.marks() and self.waiting() is not None

    def submit(self, order: Order) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder.parent / "submitting.lock"):
            if self.state().get("token") == order.token:
                return
            if self.is_active:
                raise ClozelabError(f"{order.folder} is being trained on {order.host.name} already.")
            self.forget()
            is_queued, words = (
                order.host.slurm and slurm.is_cluster(),
                [*CLOZELAB, "--work", str(self.folder)],
            )
            options, gpus = (
                slurm.resources(order.host, is_training=True) if is_queued else ([], order.host.gpus)
            )
            with staged_file(self.folder / "order") as staged:
                staged.write_bytes(to_bytes(replace(order, gpus=gpus or 0)))
            self.events.touch()
            if is_queued:
                state: dict[str, object] = {"slurm": slurm.submit(order.host, options, words, self.log)}
            else:
                with self.log.open("ab") as log:
                    started = subprocess.Popen(
                        words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                    )
                state = {"pid": started.pid}
            write_json(self._state, state | {"token": order.token})

    def steer(self, wish: str) -> None:
        if self._state.is_file():
            self.mark(wish)
            if wish == "cancel" and (job := self.state().get("slurm")) and self.waiting():
                slurm.cancel(job)

    def forget(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def follow(self, offset: int, host: str) -> Job:
        """Whole lines of its log, until it has ended."""
        due, pause = 0.0, _SLURM_SECONDS if "slurm" in self.state() else _CHECK_SECONDS
        is_gone, waited = False, False
        while True:
            is_done = "done" in self.marks()
            with self.events.open("rb") as file:  # opening it again makes a network disk show what is new
                file.seek(offset)
                # A half-written line ends the reading, or its second half could pass for a line.
                whole = takewhile(lambda line: line.endswith(b"\n"), file.readlines(_READ_BYTES))
                lines = b"".join(whole)
            if lines:
                offset, due = offset + len(lines), time.monotonic() + pause
                yield Data(lines)
            elif is_done:
                return
            elif is_gone:
                raise self._why_it_ended(host)
            elif time.monotonic() > due:
                why, due = self.waiting(), time.monotonic() + pause
                is_gone = why is None
                if why or waited:
                    yield Delayed(why or f"Starting on {host}")
                waited = bool(why)
            else:
                yield Idle()
            time.sleep(_READ_SECONDS)

    def _why_it_ended(self, host: str) -> ClozelabError:
        with self.events.open("ab") as file:  # if there is no room, the process could not even say so
            file.write(b" " * 8192)
        said = self.log.read_text(errors="replace").strip()[-300:] if self.log.is_file() else ""
        cause = "Slurm ended its job" if "slurm" in self.state() else "its process was ended"
        return ClozelabError(
            f"The run stopped on {host}, because {cause}. It can be resumed from its last save."
            + f" Its last words were: {said}" * bool(said)
        )
