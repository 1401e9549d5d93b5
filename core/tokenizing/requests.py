"""What can be asked of tokenizers."""

from dataclasses import dataclass

from core.data.corpora.corpus import Corpus
from core.jobs.errors import check_range
from core.jobs.events import Job
from core.text.vocabulary import Vocabulary

SIZES = (10, 100_000)


@dataclass(frozen=True)
class TokenizeRequest:
    model: str
    text: str
    whole_words: bool = False  # use the tokenizer as a word dictionary

    def run(self) -> Job:
        from core.tokenizing.encoding import shared_tokenizer, tokenize

        yield from tokenize(shared_tokenizer(self.model), self.text, whole_words=self.whole_words)


@dataclass(frozen=True)
class ReplayRequest:
    model: str
    word: str  # with the space before it, if it has one

    def run(self) -> Job:
        from core.tokenizing.encoding import replay, shared_tokenizer

        yield from replay(shared_tokenizer(self.model), self.word)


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

        yield from train_tokenizers(self.corpus, self.size, lowercase=self.lowercase)


@dataclass(frozen=True)
class TrialRequest:
    """A text under a trained vocabulary's first entries."""

    vocabulary: Vocabulary
    size: int
    text: str

    def run(self) -> Job:
        from core.tokenizing.training import try_vocabulary

        yield from try_vocabulary(self.vocabulary, self.size, self.text)


@dataclass(frozen=True)
class SaveTokenizerRequest:
    vocabulary: Vocabulary
    size: int
    name: str
    corpus: str

    def run(self) -> Job:
        from core.tokenizing.training import save_tokenizer

        yield from save_tokenizer(self.vocabulary, self.size, self.name, self.corpus)
