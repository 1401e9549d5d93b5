"""What a model is, in terms that need no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from core.jobs.errors import ClozelabError
from core.storage.files import read_json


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


# By the `model_type` of config.json.
KINDS = {
    "bert": Kind.ENCODER,
    "distilbert": Kind.ENCODER,
    "roberta": Kind.ENCODER,
    "xlm-roberta": Kind.ENCODER,
    "gpt2": Kind.DECODER,
    "llama": Kind.DECODER,
    "qwen2": Kind.DECODER,
    "t5": Kind.ENCODER_DECODER,
}


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The sizes and options of any architecture, under one set of names."""

    stored: Mapping[str, Any] = field(repr=False)  # config.json, written back on saving
    vocabulary: int
    width: int
    blocks: int
    heads: int
    head_width: int
    inner_width: int
    max_tokens: int
    activation: str
    norm_epsilon: float
    dropout: float
    attention_dropout: float
    output_dropout: float  # on attention's output
    inner_dropout: float = 0.0
    head_dropout: float = 0.0
    decoder_blocks: int = 0  # of an encoder-decoder
    segments: int = 0
    first_position: int = 0
    norm_first: bool = False
    rms_norm: bool = False
    gated: bool = False
    bias: bool = True
    query_key_value_bias: bool | None = None  # where it differs from `bias`
    feed_forward_bias: bool | None = None
    head_group: int = 1  # how many query heads share one key and value head
    scale_attention: bool = True
    tied: bool = True  # whether the vocabulary head reuses the token embeddings
    start_id: int | None = None
    end_ids: tuple[int, ...] = ()
    labels: tuple[str, ...] = ()
    problem_type: str | None = None  # of the classifier, in the words of `transformers`
    generation: Mapping[str, Any] = field(default_factory=dict, repr=False)  # generation_config.json

    @property
    def is_multi_label(self) -> bool:
        return self.problem_type == "multi_label_classification"

    @property
    def padding_id(self) -> int | None:
        """A decoder that has no padding token uses its end token."""
        stored = self.stored.get("pad_token_id")
        return stored if isinstance(stored, int) else next(iter(self.end_ids), None)

    @property
    def family(self) -> str:
        return str(self.stored["model_type"])

    @property
    def kind(self) -> Kind:
        return KINDS[self.family]

    def require(self, purpose: str, name: str, *kinds: Kind) -> None:
        if self.kind not in kinds:
            wanted = " or ".join(kind.with_article for kind in kinds)
            raise ClozelabError(f"{purpose} needs {wanted}, and {name} is {self.kind.with_article}.")


def read_stored_config(folder: Path, name: str) -> dict[str, Any]:
    """A folder's config.json, refused unless we have the architecture."""
    stored = read_json(folder / "config.json")
    family = stored.get("model_type")
    if not isinstance(family, str) or family not in KINDS:
        found = f"has the architecture “{family}”" if family else "names no model_type in its config.json"
        raise ClozelabError(f"{name} {found}. Clozelab can load: {', '.join(KINDS)}.")
    return stored
