"""A file's bytes as text."""

import codecs
import gzip
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from core.data.options import check_encoding
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import hint
from core.jobs.wording import file_size

MAX_BYTES = 500_000_000
LINE_END = re.compile(r"\r+\n|\r")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Office file",
    b"PAR1": "a Parquet file",
    b"%PDF": "a PDF",
}
# What editors and spreadsheets save. A rarer one would often be guessed for a file with a few accents.
_GUESSED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (850, 874, 932, 949, *range(1250, 1258))),
    *("mac-roman", "iso8859-2", "koi8-r", "euc-jp", "gb18030", "big5"),
)
_PRIOR = {"cp1252": 1.2}  # by far the commonest of the older ones, so it wins a near tie


@dataclass(frozen=True)
class Text:
    raw: str  # where lines end in LF or CRLF, a lone CR is still a CR
    encoding: str

    @cached_property
    def content(self) -> str:
        """Every CR ends a line. Unicode's other line breaks are left as they are."""
        return self.raw.replace("\r", "\n")

    @cached_property
    def lines(self) -> list[str]:
        """As `wc` and sacreBLEU count them: a lone CR among LFs is only white space."""
        return self.raw.replace("\r", " ").removesuffix("\n").split("\n")


def read_text(path: Path, encoding: str | None = None) -> Steps[Text]:
    return (yield from decode_text(path, read_bytes(path), encoding))


def decode_text(path: Path, data: bytes, encoding: str | None, save_as: str = "plain text") -> Steps[Text]:
    encoding = yield from choose_encoding(path, data, encoding, save_as)
    text = decode_part(path, codecs.getincrementaldecoder(encoding)(), data, 1, last=True)
    text = re.sub(r"\r+\n", "\n", text) if "\n" in text else text.replace("\r", "\n")
    # A second byte-order mark comes from saving twice, and Ctrl+Z ends files from old Windows tools.
    return Text(text.lstrip("\ufeff").removesuffix("\x1a"), encoding)


def choose_encoding(path: Path, data: bytes, given: str | None, save_as: str = "plain text") -> Steps[str]:
    """The one given, or chardet's guess from `data`, which is the file or its start."""
    import chardet

    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise ClozelabError(f"{path.name} is {kind}. Save it as {save_as}.")
    check_encoding(given)
    if not (name := "utf-8" if given and data.startswith(codecs.BOM_UTF8) else given):  # the mark is certain
        guesses = chardet.detect_all(
            data,
            ignore_threshold=True,
            max_bytes=len(data) + 1,
            compat_names=False,
            include_encodings=_GUESSED,
        )
        name = max(guesses, key=lambda each: each["confidence"] * _PRIOR.get(str(each["encoding"]), 1))[
            "encoding"
        ]
    encoding = codecs.lookup("utf-8" if name in (None, "ascii") else str(name)).name
    if not encoding.startswith("utf"):
        yield from _check_older_encoding(path, data, encoding, guessed=not given)
    return encoding


def _check_older_encoding(path: Path, data: bytes, encoding: str, *, guessed: bool) -> Steps[None]:
    """Any bytes are valid in most older encodings, so a wrong one would garble letters without an error."""
    valid = data.decode("utf-8", "ignore")
    if len(valid) - len(valid.encode("ascii", "ignore")) > len(data) - len(valid.encode()):
        if guessed:
            decode_part(path, codecs.getincrementaldecoder("utf-8")(), data, 1, last=True)
        yield Notice(f"{path.name} looks like UTF-8, so reading it as {encoding} may garble its letters.")
    elif guessed:
        first = re.search(rb"[^\0-\x1a\x1c-\x7f]", data)
        start = (
            max(data.rfind(b" ", 0, first.start()), data.rfind(b"\n", 0, first.start())) + 1 if first else 0
        )
        sample = " ".join(data[start : start + 90].decode(encoding, "ignore").split()[:4])[:40]
        yield Notice(
            f"{path.name} is not UTF-8, and was read as {encoding}: “{sample}”. If that looks wrong, choose "
            f"the encoding{hint('encoding')}."
        )


def decode_part(path: Path, decoder: codecs.IncrementalDecoder, data: bytes, line: int, *, last: bool) -> str:
    """The next part of a file, which begins on `line`."""
    advice = f"Save it as UTF-8, or choose its encoding{hint('encoding')}."
    try:
        text = decoder.decode(data, last)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        name = error.encoding.replace("charmap", "text in this encoding")
        raise ClozelabError(f"{path.name}, line {line}: this is not valid {name}. {advice}") from error
    except UnicodeError as error:  # UTF-16 with no byte-order mark
        raise ClozelabError(f"{path.name}: {error}. {advice}") from error
    if "\0" in text:
        line += text.count("\n", 0, text.index("\0"))
        raise ClozelabError(f"{path.name}, line {line}: there is a zero byte, so this is not a text file.")
    return text


def check_is_file(path: Path) -> None:
    if path.is_dir():
        raise ClozelabError(f"{path} is a folder, not a file.")
    if not path.is_file():
        raise ClozelabError(
            f"{path} {'is a pipe or a device, not a file' if path.exists() else 'does not exist'}."
        )


def too_large(path: Path) -> ClozelabError:
    return ClozelabError(f"{path.name} holds more than {file_size(MAX_BYTES)}. Use a part of it.")


def read_bytes(path: Path) -> bytes:
    check_is_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise too_large(path)
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as file:
                data = file.read(MAX_BYTES + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ClozelabError(f"{path.name} is a damaged gzip file ({error}).") from error
        if len(data) > MAX_BYTES:
            raise too_large(path)
    return data
