"""What can be asked of tokenizers."""

from dataclasses import dataclass
from typing import Annotated, Any

from core.data.corpora.corpus import Corpus
from core.jobs.events import Job, ModelNeeded
from core.jobs.options import Option
from core.jobs.requests import Operation, Request
from core.models.requests import ModelName, in_hand
from core.text.vocabulary import Vocabulary
from core.tokenizing.results import Tokenized


@dataclass(frozen=True)
class TokenizeRequest(Operation):
    """Split a text into a model's tokens."""

    result, ignored_flags = Tokenized, ("device", "precision", "packing", "seed")
    model: ModelName
    text: Annotated[str, Option("The text.", role="text", is_argument=True)]
    whole_words: bool = False  # use the tokenizer as a word dictionary

    def run(self) -> Job:
        from core.tokenizing.encoding import shared_tokenizer, tokenize

        if (model := in_hand(self.model)) is None:
            yield ModelNeeded(self.model, tokenizer_only=True)
        yield from tokenize(
            model.tokenizer if model else shared_tokenizer(self.model),
            self.text,
            whole_words=self.whole_words,
        )


@dataclass(frozen=True)
class ReplayRequest(Request):
    model: ModelName
    word: Annotated[str, Option("With the space before it, if it has one.", role="text")]

    def run(self) -> Job:
        from core.tokenizing.encoding import replay, shared_tokenizer

        yield from replay(shared_tokenizer(self.model), self.word)


@dataclass(frozen=True)
class TrainTokenizersRequest(Request):
    """Trains one vocabulary of each trainable scheme, so that they can be compared."""

    corpus: Annotated[Corpus, Option("What they learn from.", role="text", given=str)]
    size: Annotated[int, Option("Training stops at this vocabulary size.", 10, 100_000, "Entries, at most")]
    lowercase: Annotated[
        bool, Option("Turn capitals into small letters first, as uncased BERT does.", caption="Lower-case")
    ] = True

    def as_options(self) -> dict[str, Any]:
        return super().as_options() | {"corpus": self.corpus.typed or self.corpus.title}

    def run(self) -> Job:
        from core.tokenizing.training import train_tokenizers

        yield from train_tokenizers(self.corpus, self.size, lowercase=self.lowercase)


@dataclass(frozen=True)
class TrialRequest(Request):
    """A text under a trained vocabulary's first entries."""

    vocabulary: Vocabulary
    size: int
    text: str

    def run(self) -> Job:
        from core.tokenizing.training import try_vocabulary

        yield from try_vocabulary(self.vocabulary, self.size, self.text)


@dataclass(frozen=True)
class SaveTokenizerRequest(Request):
    vocabulary: Vocabulary
    size: int
    name: str
    corpus: str

    def run(self) -> Job:
        from core.tokenizing.training import save_tokenizer

        yield from save_tokenizer(self.vocabulary, self.size, self.name, self.corpus)
