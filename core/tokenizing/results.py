"""What the tokenizer operations find."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from core.jobs.events import Event
from core.jobs.requests import Result
from core.jobs.tables import Rows
from core.text.spelling import Scheme
from core.text.tokens import Token
from core.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class VocabularyToken:
    id: int
    token: str
    start: int
    end: int


@dataclass(frozen=True)
class Tokenized(Result):
    text: str
    method: str
    vocabulary_size: int
    encoded: tuple[Token, ...]
    pieces: tuple[str, ...]  # as the vocabulary stores them
    unknown_id: int | None
    words: int
    json_keys = "tokens"

    @cached_property
    def tokens(self) -> list[VocabularyToken]:
        return [
            VocabularyToken(each.id, piece, each.start, each.end)
            for each, piece in zip(self.encoded, self.pieces, strict=True)
        ]

    @property
    def rows(self) -> Rows:
        return list(map(asdict, self.tokens))

    @property
    def unknown(self) -> int:
        return sum(token.id == self.unknown_id for token in self.encoded)


@dataclass(frozen=True)
class ShownStep:
    labels: tuple[str, ...]
    reason: str
    fresh: int | None
    waiting: int


@dataclass(frozen=True)
class Replayed(Event):
    method: str
    steps: tuple[ShownStep, ...]
    ids: tuple[int, ...]  # the tokenizer's own


@dataclass(frozen=True)
class Measure:
    size: int
    tokens_per_word: float
    unknown_rate: float  # the share of words that become the unknown token


@dataclass(frozen=True)
class TokenizersTrained(Event):
    corpus: str
    vocabularies: dict[Scheme, Vocabulary]
    curves: dict[Scheme, tuple[Measure, ...]]
    measured_words: int
    held_out: bool  # whether those words were kept out of training


@dataclass(frozen=True)
class TokenizerSaved(Event):
    folder: Path
