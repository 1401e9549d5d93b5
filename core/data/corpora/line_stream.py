"""The lines of a text file of any size, read a part at a time."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Self

from core.data.files.text import LINE_END, check_is_file, choose_encoding, decode_part
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps

_PART = 1 << 18  # bytes
_TELLING_PARTS = 64  # from which the encoding is guessed


def _parts(path: Path) -> Iterator[tuple[bytes, int]]:
    """The file's bytes in parts, each with the position that it reaches in the stored file."""
    with path.open("rb") as stored:
        zipped = stored.peek(2).startswith(b"\x1f\x8b")
        try:
            with gzip.GzipFile(fileobj=stored) if zipped else stored as file:
                while data := file.read(_PART):
                    yield data, stored.tell()
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ClozelabError(f"{path.name} is a damaged gzip file ({error}).") from error


@dataclass
class LineStream:
    path: Path
    encoding: str
    bytes_read: int = 0

    @classmethod
    def open(cls, path: Path, encoding: str | None = None) -> Steps[Self]:
        check_is_file(path)
        start = b"".join(data for data, _ in islice(_parts(path), _TELLING_PARTS))
        return cls(path, (yield from choose_encoding(path, start, encoding)))

    def __iter__(self) -> Iterator[str]:
        """Each ends in \\n, but for the parts of a very long one."""
        decoder, line, rest = codecs.getincrementaldecoder(self.encoding)(), 1, ""
        for data, reached in chain(_parts(self.path), [(b"", None)]):
            self.bytes_read = reached or self.bytes_read
            text = rest + decode_part(self.path, decoder, data, line, last=not data).replace("\ufeff", "")
            ready = text.rstrip("\r") if data else text.removesuffix("\x1a")  # \n may follow in the next part
            *lines, rest = LINE_END.sub("\n", ready).split("\n")
            line += len(lines)
            yield from (each + "\n" for each in lines)
            if not data and rest:
                yield rest + "\n"
            elif len(rest) > _PART:
                cut = rest.rfind(" ") if " " in rest[1:] else len(rest)
                yield rest[:cut]
                rest = rest[cut:]
            rest += text[len(ready) :]
