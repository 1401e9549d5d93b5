"""A file's bytes as text, in whatever encoding it was saved."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.wording import file_size

MAX_BYTES = 500_000_000
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Office file",
    b"PAR1": "a Parquet file",
    b"%PDF": "a PDF",
}
# What other encodings look like when read as Western: no letter, runs of accents, signs inside words.
_NOT_WESTERN = re.compile("\ufffd|[À-ÿ]{4}|[a-z][À-ÖØ-ÞŠŽŸŒ¡-¬¯-³µ¶¸¹¼-¿ˆ˜ƒ†‡‰][a-z]")
LINE_END = re.compile(r"\r+\n|\r")


def read_text(path: Path, save_as: str = "plain text") -> Steps[str]:
    return (yield from decode_text(path, read_bytes(path), save_as))


def find_encoding(path: Path, data: bytes, save_as: str) -> Steps[str]:
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise ClozelabError(f"{path.name} is {kind}. Save it as {save_as}.")
    encoding = next((name for marks, name in _MARKS if data.startswith(marks)), None) or _unmarked_encoding(
        data
    )
    if encoding is None:
        raise ClozelabError(f"{path.name} is not text in any known encoding. Save it as UTF-8.")
    if not encoding.startswith("utf"):
        yield Notice(
            f"{path.name} is not UTF-8, and was read as {encoding}. If letters look wrong, save it as UTF-8."
        )
    return encoding


def decode_part(path: Path, decoder: codecs.IncrementalDecoder, data: bytes, line: int, *, last: bool) -> str:
    """The next part of a file, which begins on `line`."""
    try:
        text = decoder.decode(data, last)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise ClozelabError(
            f"{path.name}, line {line}: this is not valid {error.encoding}. Save it as UTF-8."
        ) from error
    if "\0" in text:
        line += text.count("\n", 0, text.index("\0"))
        raise ClozelabError(f"{path.name}, line {line}: there is a zero byte, so this is not a text file.")
    return text


def decode_text(path: Path, data: bytes, save_as: str) -> Steps[str]:
    """The text, with every line ending in \\n. Unicode's other line breaks are left as they are."""
    encoding = yield from find_encoding(path, data, save_as)
    text = decode_part(path, codecs.getincrementaldecoder(encoding)(), data, 1, last=True)
    # A second mark comes from saving twice, and Ctrl+Z ends files from old Windows tools.
    return LINE_END.sub("\n", text).lstrip("\ufeff").removesuffix("\x1a")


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


def _unmarked_encoding(data: bytes) -> str | None:
    even, odd = data[0:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > 4 * min(even, odd) + 1:
        return "utf-16-be" if even > odd else "utf-16-le"
    lenient = data.decode("utf-8", "surrogateescape")
    broken = len(re.findall("[\udc80-\udcff]", lenient))
    # A few bad bytes among good ones are damage, to be reported, and not another encoding.
    if not broken or len(re.findall("[^\0-\x7f]", lenient)) > 2 * broken:
        return "utf-8"
    return _legacy_encoding(data)


def _legacy_encoding(data: bytes) -> str | None:
    # Only the lines beyond ASCII tell encodings apart.
    telling = b"\n".join([line for line in data.split(b"\n") if not line.isascii()][:2000])
    # On a few accents a detector cannot tell Latin code pages apart, and Windows' Western one is commonest.
    if not _NOT_WESTERN.search(telling.decode("cp1252", "replace")):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(telling).best()
    return best.encoding if best else None
