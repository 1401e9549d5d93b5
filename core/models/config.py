"""What a model is, in terms that need no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from core.jobs.errors import ClozelabError

# Keys that Clozelab adds to a trained model's config.json
PAIRS_KEY, PREFIX_KEY, NO_ANSWER_KEY = "trained_on_pairs", "trained_with_prefix", "trained_on_unanswerable"
SEPARATOR_KEY, THRESHOLD_KEY = "trained_with_separator", "label_threshold"
TEMPERATURE_KEY, POOLING_KEY = "calibrated_with_temperature", "last_block_takes_mean"
TASK_KEYS = (PAIRS_KEY, PREFIX_KEY, NO_ANSWER_KEY, SEPARATOR_KEY, THRESHOLD_KEY, TEMPERATURE_KEY)
MULTI_LABEL = "multi_label_classification"


class Kind(StrEnum):
    ENCODER = "encoder"
    DECODER = "decoder"
    ENCODER_DECODER = "encoder-decoder"

    @property
    def with_article(self) -> str:
        return "a decoder" if self is Kind.DECODER else f"an {self}"


class Head(StrEnum):
    VOCABULARY = "vocabulary"  # scores every token: the masked one, or the next one
    NEXT_SENTENCE = "next_sentence"
    CLASSIFIER = "classifier"  # with one output, it does regression
    TAGGER = "tagger"
    SPAN = "span"  # scores the start and the end of an answer
    BOUNDARY = "boundary"  # SpanBERT's: predicts a span's tokens from its two neighbours
    DISCRIMINATOR = "discriminator"  # ELECTRA's: says whether each token was replaced


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The facts that every model has, under one set of names. How its blocks are built is its family's."""

    stored: Mapping[str, Any] = field(repr=False)  # config.json, written back on saving
    kind: Kind
    vocabulary: int
    width: int
    blocks: int
    heads: int
    head_width: int
    inner_width: int
    max_tokens: int
    decoder_blocks: int = 0  # of an encoder-decoder
    head_group: int = 1  # how many query heads share one key and value head
    gated: bool = False  # whether the feed-forward has a third matrix
    tied: bool = True  # whether the vocabulary head reuses the token embeddings
    rate_factor: float = 1.0  # its usual learning rate in fine-tuning, over that of a BERT of its size
    start_id: int | None = None
    end_ids: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    problem_type: str | None = None  # of the classifier, in the words of `transformers`
    generation: Mapping[str, Any] = field(default_factory=dict, repr=False)  # generation_config.json

    @property
    def is_multi_label(self) -> bool:
        return self.problem_type == MULTI_LABEL

    @property
    def padding_id(self) -> int | None:
        """A decoder that has no padding token uses its end token."""
        stored = self.stored.get("pad_token_id")
        return stored if isinstance(stored, int) else next(iter(self.end_ids), None)

    @property
    def decoding(self) -> Mapping[str, Any]:
        """Where its own decoding settings are. Older checkpoints have them in config.json."""
        return self.generation or self.stored

    @property
    def family(self) -> str:
        return str(self.stored["model_type"])

    def require(self, purpose: str, name: str, *kinds: Kind) -> None:
        if self.kind not in kinds:
            wanted = " or ".join(kind.with_article for kind in kinds)
            raise ClozelabError(f"{purpose} needs {wanted}, and {name} is {self.kind.with_article}.")
