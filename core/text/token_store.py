"""Tokenized documents, mapped from files so that their size costs no memory, and cut into passages."""

import mmap
import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.data.corpora.paragraphs import Paragraph, sentences_of
from core.jobs.events import Progress, Steps
from core.text.backend.tokenizer import Tokenizer

Numbers: TypeAlias = NDArray[np.integer[Any]]
_FILES = {"tokens": "<u4", "sentences": "<i8", "documents": "<i8"}
_PART = 1 << 20  # tokens


def _mapped(path: Path) -> mmap.mmap | None:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else None


class StoreWriter:
    """Turns paragraphs into the next tokens, and the places where sentences and documents begin."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._count, self._opens = tokenizer, 0, True

    def encode(self, paragraphs: Sequence[Paragraph]) -> tuple[list[int], list[int], list[int]]:
        texts, opening = list[str](), set[int]()
        for text, opens in paragraphs:
            if opens:
                opening.add(len(texts))
            # Byte-level tokens keep the spaces between sentences, and the break after a paragraph.
            texts += [" " * bool(index) + each for index, each in enumerate(sentences_of(text) or [text])]
            texts[-1] += "\n"
        unknown = [] if self._tokenizer.unknown_id is None else [self._tokenizer.unknown_id]
        rows, sentences, documents = self._tokenizer.ids_of_prose(texts, unknown), [], []
        for index, (row, start) in enumerate(
            zip(rows, accumulate(map(len, rows), initial=self._count), strict=False)
        ):
            self._opens |= index in opening
            if row:
                sentences.append(start)
                documents += [start] * self._opens
                self._opens = False
        self._count += sum(map(len, rows))
        return list(chain.from_iterable(rows)), sentences, documents

    def append(self, paragraphs: Sequence[Paragraph], stem: Path) -> None:
        for (name, kind), values in zip(_FILES.items(), self.encode(paragraphs), strict=True):
            with stem.with_suffix(f".{name}").open("ab") as file:
                file.write(np.array(values, kind).tobytes())


@dataclass(frozen=True, eq=False)
class TokenStore:
    tokens: Numbers
    sentences: Numbers  # the place of each one's first token
    documents: Numbers
    path: Path | None = None  # of the tokens
    mapping: mmap.mmap | None = None

    @classmethod
    def open(cls, stem: Path) -> Self:
        maps = {name: _mapped(stem.with_suffix(f".{name}")) for name in _FILES}
        tokens, sentences, documents = (
            np.frombuffer(maps[name] or b"", kind) for name, kind in _FILES.items()
        )
        return cls(tokens, sentences, documents, stem.with_suffix(".tokens"), maps["tokens"])

    @classmethod
    def in_memory(cls, tokenizer: Tokenizer, paragraphs: Sequence[Paragraph]) -> Self:
        tokens, sentences, documents = (
            np.array(each, int) for each in StoreWriter(tokenizer).encode(paragraphs)
        )
        return cls(tokens, sentences, documents)

    def __len__(self) -> int:
        return len(self.tokens)

    def ids(self, start: int, end: int) -> list[int]:
        ids: list[int] = self.tokens[start:end].tolist()
        if self.mapping and len(self) > _PART and sys.platform != "win32":
            # Every page that was read would otherwise count as this process's, until the whole corpus did.
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return ids

    def parts(self) -> Iterator[Numbers]:
        """All the tokens, read and not mapped, so that a scan leaves nothing in memory."""
        for start in range(0, len(self), _PART):
            size = self.tokens.itemsize
            yield (
                np.fromfile(self.path, self.tokens.dtype, min(_PART, len(self) - start), offset=start * size)
                if self.path
                else self.tokens[start : start + _PART]
            )

    def document_of(self, place: int) -> tuple[int, int]:
        return self._around(self.documents, place)

    def sentence_of(self, place: int) -> tuple[int, int]:
        return self._around(self.sentences, place)

    def _around(self, starts: Numbers, place: int) -> tuple[int, int]:
        index = int(starts.searchsorted(place, "right"))
        return int(starts[index - 1]), int(starts[index]) if index < len(starts) else len(self)


@dataclass(frozen=True, eq=False)
class Passages:
    """Every token of a store once, in runs of whole sentences that stay within a document."""

    store: TokenStore
    edges: Numbers

    @classmethod
    def cut(cls, store: TokenStore, room: int) -> Steps[Self]:
        """Only a sentence of more than `room` tokens is divided."""
        edges, total = array("q", [0]), len(store)
        sentences, documents = (
            each.astype(np.int64, copy=False).data for each in (store.sentences, store.documents)
        )
        while (start := edges[-1]) < total:
            if len(edges) % 20_000 == 0:
                yield Progress("Finding passages", start, total)
            following = bisect_right(documents, start)
            end = documents[following] if following < len(documents) else total
            if end > start + room:
                boundary = sentences[bisect_left(sentences, start + room + 1) - 1]
                end = boundary if boundary > start else start + room
            edges.append(end)
        return cls(store, np.asarray(edges))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def span(self, index: int) -> tuple[int, int]:
        return int(self.edges[index]), int(self.edges[index + 1])

    def ids(self, index: int) -> list[int]:
        return self.store.ids(*self.span(index))
