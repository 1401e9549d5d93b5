"""What travels between two computers: frames of plain data, each with the number of its call.

A frame is a line with its kind, that number and its length, and then so many bytes and a line break.
"""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from core import __version__
from core.jobs.events import Event

GREETING = b"CLOZELAB-SERVER "  # and then its version. A login script may print anything before it.
CHUNK = 256 * 1024
_HEADER = re.compile(rb"([a-z]+) (\d{1,12}) (\d{1,10})\n")


@dataclass(frozen=True)
class Frame(Event):
    kind: str  # to a server: call, data, cancel or ping; from it: event, data, fail or end
    number: int
    content: bytes = b""


@dataclass(frozen=True)
class Data(Event):
    """A piece of a file. It travels as it is."""

    content: bytes


@dataclass(frozen=True)
class Returned(Event):
    value: Any


def write_frame(stream: IO[bytes], frame: Frame) -> None:
    stream.write(b"%s %d %d\n%s\n" % (frame.kind.encode(), frame.number, len(frame.content), frame.content))
    stream.flush()


def read_frame(stream: IO[bytes]) -> Frame | None:
    """None once the stream has ended, or holds something else."""
    if not (header := _HEADER.fullmatch(stream.readline(64))):
        return None
    content = stream.read(int(header[3]))
    return Frame(header[1].decode(), int(header[2]), content) if stream.read(1) == b"\n" else None


@cache
def build() -> str:
    """The version, and a checksum of the engine's code. Two computers work together only if theirs agree."""
    folder, digest = Path(__file__).parents[1], hashlib.sha256()
    for name in sorted(each.relative_to(folder).as_posix() for each in folder.rglob("*.py")):
        # A wheel's imports have this prefix, and a checkout on Windows has other line ends.
        digest.update((folder / name).read_bytes().replace(b"clozelab._", b"").replace(b"\r", b""))
    return f"{__version__}+{digest.hexdigest()[:8]}"
