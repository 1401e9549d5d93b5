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


def stored_labels(stored: Mapping[str, Any]) -> tuple[str, ...]:
    names = stored.get("id2label")
    if names:
        return tuple(str(names[key]) for key in sorted(names, key=int))
    return tuple(f"LABEL_{index}" for index in range(stored.get("num_labels", 2)))


def token_ids(value: int | list[int] | None) -> tuple[int, ...]:
    if value is None:
        return ()
    return (value,) if isinstance(value, int) else tuple(value)


def refuse_variants(stored: Mapping[str, Any], **supported: object) -> None:
    """Options that change the maths must not be ignored."""
    for option, value in supported.items():
        if stored.get(option, value) not in (value, None):
            raise ValueError(f"{option} = {stored[option]!r} is not supported")
