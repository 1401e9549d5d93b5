"""DistilBERT: BERT's encoder with no segment embeddings, under other names."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from core.models.architecture import Architecture, HeadLayout, Key, layer_keys
from core.models.config import Head, ModelConfig
from core.models.families.bert import BODY_PATTERN, Encoder, embedding_keys
from core.models.heads import FirstTokenHead, MaskedWordHead, token_heads
from core.models.settings import (
    Share,
    Size,
    read_settings,
)

_BLOCK = {
    "attention.query": "attention.q_lin",
    "attention.key": "attention.k_lin",
    "attention.value": "attention.v_lin",
    "attention.output": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "feed_forward.up": "ffn.lin1",
    "feed_forward.down": "ffn.lin2",
    "feed_forward_norm": "output_layer_norm",
}


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    dim: Size
    n_layers: Size
    n_heads: Size
    hidden_dim: Size
    max_position_embeddings: Size = 512
    activation: str = "gelu"
    dropout: Share = 0.1
    attention_dropout: Share = 0.1
    seq_classif_dropout: Share = 0.2


def _read_config(stored: Mapping[str, Any]) -> ModelConfig:
    given = read_settings(stored, _Settings)
    return ModelConfig(
        stored=stored,
        vocabulary=given.vocab_size,
        width=given.dim,
        blocks=given.n_layers,
        heads=given.n_heads,
        head_width=given.dim // given.n_heads,
        inner_width=given.hidden_dim,
        max_tokens=given.max_position_embeddings,
        activation=given.activation,
        norm_epsilon=1e-12,
        dropout=given.dropout,
        output_dropout=0.0,
        attention_dropout=given.attention_dropout,
        head_dropout=given.seq_classif_dropout,
    )


def _body_keys(config: ModelConfig) -> list[Key]:
    keys = embedding_keys(config, "distilbert.")
    for index in range(config.blocks):
        keys += layer_keys(_BLOCK, f"blocks.{index}.", f"distilbert.transformer.layer.{index}.")
    return keys


DISTILBERT = Architecture(
    _read_config,
    Encoder,
    _body_keys,
    heads={
        Head.VOCABULARY: HeadLayout(
            MaskedWordHead,
            [
                *layer_keys({"dense": "vocab_transform", "norm": "vocab_layer_norm"}),
                Key("vocab_projector.bias", ("bias",)),
            ],
            "DistilBertForMaskedLM",
        ),
        Head.CLASSIFIER: HeadLayout(
            lambda config: FirstTokenHead(config.width, len(config.labels), "relu", config.head_dropout),
            layer_keys({"dense": "pre_classifier", "output": "classifier"}),
            "DistilBertForSequenceClassification",
        ),
        **token_heads("DistilBert", span_dropout=0.1),
    },
    prefix="distilbert.",
    body_pattern=BODY_PATTERN,
    output_key="vocab_projector.weight",
    aliases={},
)
