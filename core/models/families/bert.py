"""BERT: the Transformer's encoder, in which every token attends to every other."""

from collections.abc import Mapping
from typing import Any

import torch
from msgspec import Struct
from torch import Tensor

from core.models.architecture import Architecture, Body, HeadLayout, Key, layer_keys
from core.models.config import Head, ModelConfig
from core.models.heads import FirstTokenHead, MaskedWordHead, token_heads
from core.models.settings import (
    Share,
    Size,
    read_settings,
    refuse_variants,
)
from core.nn.blocks import Blocks, Pass, padding_mask
from core.nn.hooks import Capture
from core.nn.layers import Embedding, Norm, drop_out
from core.nn.unpadding import Grid, shared_rows


class Encoder(Body):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.positions = Embedding(config.first_position + config.max_tokens, config.width)
        self.segments = Embedding(config.segments, config.width) if config.segments else None
        self.embedding_norm = Norm(config)
        self.blocks = Blocks(config, config.blocks)

    def input_parts(self, ids: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        parts = super().input_parts(ids)
        if self.segments:
            # RoBERTa has a single segment, whatever its tokenizer says.
            known = segments is not None and self.config.segments > 1
            parts["segment"] = self.segments(segments if known else torch.zeros_like(ids))
        first = self.config.first_position
        parts["position"] = self.positions.weight[None, first : first + ids.shape[1]]
        return parts

    def forward(
        self,
        ids: Tensor,
        real: Tensor | None = None,
        segments: Tensor | None = None,
        capture: Capture | None = None,
        wanted: Tensor | None = None,
    ) -> Tensor:
        """[batch, length] -> [batch, length, width]. `real` is False at padding, which goes on the right."""
        first, *others = self.input_parts(ids, segments).values()
        return self.from_vectors(sum(others, first), real, capture, wanted)

    def from_vectors(
        self,
        summed: Tensor,
        real: Tensor | None = None,
        capture: Capture | None = None,
        wanted: Tensor | None = None,
    ) -> Tensor:
        x = drop_out(self.embedding_norm(summed), self.config.dropout * self.training)
        # On a GPU, finding the real tokens would make the host wait for the device.
        grid = Grid.of(real) if real is not None and real.is_cpu else None
        sharing = shared_rows(real) if real is not None and grid and not capture else None
        attention_grid, mask = sharing or (grid, padding_mask(real))
        hidden: Tensor = self.blocks(
            x, Pass("encoder", mask, capture, grid=grid, attention_grid=attention_grid, wanted=wanted)
        )
        return hidden


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    hidden_size: Size
    num_hidden_layers: Size
    num_attention_heads: Size
    intermediate_size: Size
    max_position_embeddings: Size = 512
    type_vocab_size: int = 2
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: Share = 0.1
    attention_probs_dropout_prob: Share = 0.1
    classifier_dropout: Share | None = None


def read_config(stored: Mapping[str, Any]) -> ModelConfig:
    refuse_variants(stored, position_embedding_type="absolute", is_decoder=False, is_causal=False)
    given = read_settings(stored, _Settings)
    dropout = given.hidden_dropout_prob
    return ModelConfig(
        stored=stored,
        vocabulary=given.vocab_size,
        width=given.hidden_size,
        blocks=given.num_hidden_layers,
        heads=given.num_attention_heads,
        head_width=given.hidden_size // given.num_attention_heads,
        inner_width=given.intermediate_size,
        max_tokens=given.max_position_embeddings,
        segments=max(0, given.type_vocab_size),
        activation=given.hidden_act,
        norm_epsilon=given.layer_norm_eps,
        dropout=dropout,
        output_dropout=dropout,
        attention_dropout=given.attention_probs_dropout_prob,
        head_dropout=dropout if given.classifier_dropout is None else given.classifier_dropout,
    )


_BLOCK = {
    "attention.query": "attention.self.query",
    "attention.key": "attention.self.key",
    "attention.value": "attention.self.value",
    "attention.output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "feed_forward.up": "intermediate.dense",
    "feed_forward.down": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}


def embedding_keys(config: ModelConfig, prefix: str) -> list[Key]:
    tables = {"tokens": "word_embeddings", "positions": "position_embeddings"}
    if config.segments:
        tables["segments"] = "token_type_embeddings"
    stored = f"{prefix}embeddings."
    return layer_keys(tables, "", stored, bias=False) + layer_keys(
        {"embedding_norm": "LayerNorm"}, "", stored
    )


def body_keys(config: ModelConfig, prefix: str = "bert.") -> list[Key]:
    keys = embedding_keys(config, prefix)
    for index in range(config.blocks):
        keys += layer_keys(_BLOCK, f"blocks.{index}.", f"{prefix}encoder.layer.{index}.")
    return keys


BODY_PATTERN = r"(encoder|transformer)\.|embeddings\.(?!position_ids|token_type_ids)"

BERT = Architecture(
    read_config,
    Encoder,
    body_keys,
    heads={
        Head.VOCABULARY: HeadLayout(
            MaskedWordHead,
            [
                *layer_keys({"dense": "dense", "norm": "LayerNorm"}, stored="cls.predictions.transform."),
                Key("cls.predictions.bias", ("bias",)),
            ],
            "BertForMaskedLM",
        ),
        Head.NEXT_SENTENCE: HeadLayout(
            lambda config: FirstTokenHead(config.width, 2, "tanh"),
            layer_keys({"dense": "bert.pooler.dense", "output": "cls.seq_relationship"}),
            "BertForPreTraining",
        ),
        Head.CLASSIFIER: HeadLayout(
            lambda config: FirstTokenHead(config.width, len(config.labels), "tanh", config.head_dropout),
            layer_keys({"dense": "bert.pooler.dense", "output": "classifier"}),
            "BertForSequenceClassification",
        ),
        **token_heads("Bert"),
    },
    prefix="bert.",
    body_pattern=BODY_PATTERN,
    output_key="cls.predictions.decoder.weight",
    aliases={"cls.predictions.decoder.bias": "cls.predictions.bias"},
)
