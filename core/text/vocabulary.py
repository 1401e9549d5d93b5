"""A trained vocabulary as plain data. Entries stand in the order learned, so any first part is one too."""

from dataclasses import dataclass
from functools import cached_property

from core.text.spelling import Scheme, piece_label

SPECIALS = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
TRAINABLE = (Scheme.WORDS, Scheme.BYTE_LEVEL, Scheme.WORDPIECE)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    scheme: Scheme
    entries: tuple[str, ...]
    merges: tuple[tuple[str, str], ...]
    lowercase: bool

    @cached_property
    def _first_merges(self) -> dict[str, int]:
        """The merge that made each entry. A later one may spell the same entry again."""
        prefix = "##" if self.scheme is Scheme.WORDPIECE else ""
        numbered = reversed(list(enumerate(self.merges)))
        return {left + right.removeprefix(prefix): index for index, (left, right) in numbered}

    @property
    def least_size(self) -> int:
        """Before anything is learned: the special tokens, and the alphabet that merges start from."""
        return len(SPECIALS) if self.scheme is Scheme.WORDS else len(self.entries) - len(self._first_merges)

    def merges_within(self, size: int) -> tuple[tuple[str, str], ...]:
        if size >= len(self.entries) or not self.merges:
            return self.merges
        return self.merges[: self._first_merges[self.entries[size]]]

    def label(self, token_id: int) -> str:
        return piece_label(self.entries[token_id], self.scheme)

    def origin(self, token_id: int) -> str:
        """How an entry came to be."""
        merge = self._first_merges.get(self.entries[token_id])
        if merge is not None:
            return " + ".join(piece_label(part, self.scheme) for part in self.merges[merge])
        if token_id < len(SPECIALS):
            return "special token"
        if self.scheme is Scheme.WORDS:
            return f"rank {token_id - len(SPECIALS) + 1:,}"
        return "one byte" if self.scheme is Scheme.BYTE_LEVEL else "one character"
