"""The requests and events of the tokenizer jobs."""

from dataclasses import dataclass
from pathlib import Path

from core.data.corpora.corpus import Corpus
from core.jobs.errors import check_range
from core.jobs.events import Event, Job
from core.text.spelling import Scheme
from core.text.tokens import Token
from core.text.vocabulary import Vocabulary

SIZES = (10, 100_000)


@dataclass(frozen=True)
class TokenizeRequest:
    model: str
    text: str
    whole_words: bool = False  # use the tokenizer as a word dictionary

    def run(self) -> Job:
        from core.tokenizing.encoding import tokenize

        yield from tokenize(self)


@dataclass(frozen=True)
class Tokenized(Event):
    text: str
    method: str
    vocabulary_size: int
    tokens: tuple[Token, ...]
    pieces: tuple[str, ...]  # as the vocabulary stores them
    unknown_id: int | None
    words: int

    @property
    def unknown(self) -> int:
        return sum(token.id == self.unknown_id for token in self.tokens)


@dataclass(frozen=True)
class ReplayRequest:
    model: str
    word: str  # with the space before it, if it has one

    def run(self) -> Job:
        from core.tokenizing.encoding import replay

        yield from replay(self)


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
class TrainTokenizersRequest:
    """Trains one vocabulary of each trainable scheme, so that they can be compared."""

    corpus: Corpus
    size: int
    lowercase: bool = True

    def __post_init__(self) -> None:
        check_range("The vocabulary size", self.size, *SIZES)

    def run(self) -> Job:
        from core.tokenizing.training import train_tokenizers

        yield from train_tokenizers(self)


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
class TrialRequest:
    """A text under a trained vocabulary's first entries."""

    vocabulary: Vocabulary
    size: int
    text: str

    def run(self) -> Job:
        from core.tokenizing.training import try_vocabulary

        yield from try_vocabulary(self)


@dataclass(frozen=True)
class SaveTokenizerRequest:
    vocabulary: Vocabulary
    size: int
    name: str
    corpus: str

    def run(self) -> Job:
        from core.tokenizing.training import save_tokenizer

        yield from save_tokenizer(self)


@dataclass(frozen=True)
class TokenizerSaved(Event):
    folder: Path
