"""From vocabulary entries back to text, for each way of marking spaces."""

import codecs
import re
from collections.abc import Callable, Sequence
from enum import Enum

from core.text.tokens import common_prefix

SPACE_MARK = "␣"
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
_VISIBLE = {" ": SPACE_MARK, "\n": "↵", "\t": "⇥"}


class Scheme(Enum):
    WORDPIECE = "WordPiece"  # later pieces of a word carry ##
    BYTE_LEVEL = "byte-level BPE"  # every byte is written as a printable character
    SENTENCEPIECE = "SentencePiece"  # ▁ stands for a space
    WORDS = "word dictionary"

    @property
    def title(self) -> str:
        return self.value[0].upper() + self.value[1:]


def _byte_alphabet() -> dict[str, int]:
    """Printable bytes stand for themselves; the others take the code points from 256 up, in order."""
    printable = {byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")}
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + n): byte for n, byte in enumerate(others)}


_BYTE_OF = _byte_alphabet()


def piece_bytes(piece: str, scheme: Scheme) -> bytes:
    """The bytes that a vocabulary entry adds to a text, with the space that it implies."""
    if scheme is Scheme.BYTE_LEVEL:
        in_alphabet = all(character in _BYTE_OF for character in piece)
        return bytes(_BYTE_OF[character] for character in piece) if in_alphabet else piece.encode()
    if scheme is Scheme.SENTENCEPIECE:
        byte = _BYTE_TOKEN.fullmatch(piece)
        return bytes.fromhex(byte[1]) if byte else piece.replace("▁", " ").encode()
    if scheme is Scheme.WORDPIECE and piece.startswith("##") and len(piece) > 2:
        return piece[2:].encode()
    return f" {piece}".encode()


def piece_label(piece: str, scheme: Scheme) -> str:
    """A vocabulary entry for people: spaces are visible, and so are the bytes of a split character."""
    if scheme in (Scheme.WORDPIECE, Scheme.WORDS):
        return piece
    return "".join(map(_visible, piece_bytes(piece, scheme).decode(errors="surrogateescape")))


def _visible(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"‹{ord(character) - 0xDC00:02X}›"
    if character in _VISIBLE or character.isprintable():
        return _VISIBLE.get(character, character)
    return "".join(f"‹{byte:02X}›" for byte in character.encode())


class TextStream:
    """The text that each token of a growing sequence adds. A character appears with its last byte."""

    def __init__(self, spell: Callable[[int], bytes], *, trim_start: bool) -> None:
        self._spell = spell
        self._trim_start = trim_start
        self._ids: list[int] = []
        self._texts: list[str] = []
        self._waiting: list[bytes] = []  # after each token, the bytes of a character still arriving

    def update(self, ids: Sequence[int]) -> Sequence[str]:
        """The texts for `ids`, which may also rewrite the end of the last sequence, as a beam does."""
        kept = common_prefix(self._ids, list(ids))
        del self._ids[kept:], self._texts[kept:], self._waiting[kept:]
        for token_id in ids[kept:]:
            data = (self._waiting[-1] if self._waiting else b"") + self._spell(token_id)
            text, used = codecs.utf_8_decode(data, "replace", False)
            if self._trim_start and not any(self._texts):
                text = text.removeprefix(" ")
            self._ids.append(token_id)
            self._texts.append(text)
            self._waiting.append(data[used:])
        return self._texts
