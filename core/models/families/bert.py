"""BERT: the Transformer's encoder, in which every token attends to every other."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, layer_keys
from core.models.bodies import Encoder
from core.models.config import Head, Kind, ModelConfig
from core.models.heads import MaskedWordHead, PoolerHead, token_heads
from core.models.settings import Share, Size, read_settings, refuse_variants
from core.nn.attention import Attention
from core.nn.blocks import Block, FeedForward
from core.nn.layers import Embedding, LayerNorm, drop_out


class BertSettings(Struct, kw_only=True):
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


class BertEncoder(Encoder):
    """An input vector is the sum of a token's, a segment's and a position's embeddings, then layer norm."""

    def __init__(
        self, config: ModelConfig, given: BertSettings, blocks: list[Block], width: int | None = None
    ) -> None:
        """`width` is that of the embeddings, if it is not the model's."""
        super().__init__(config, width := width or config.width)
        self.positions = Embedding(given.max_position_embeddings, width)
        self.segments = Embedding(given.type_vocab_size, width) if given.type_vocab_size > 0 else None
        self.embedding_norm = LayerNorm(width, given.layer_norm_eps)
        self.blocks = nn.ModuleList(blocks)
        self.dropout = given.hidden_dropout_prob

    def input_parts(
        self, ids: Tensor, segments: Tensor | None = None, positions: Tensor | None = None
    ) -> dict[str, Tensor]:
        parts = super().input_parts(ids)
        if self.segments:
            # RoBERTa has a single segment, whatever its tokenizer says.
            known = segments is not None and len(self.segments.weight) > 1
            parts["segment"] = self.segments(segments if known else torch.zeros_like(ids))
        first = len(self.positions.weight) - self.config.max_tokens  # RoBERTa leaves its first rows unused
        parts["position"] = self.positions.weight[None, first : first + ids.shape[1]]
        return parts

    def before_blocks(self, x: Tensor) -> Tensor:
        return drop_out(self.embedding_norm(x), self.dropout * self.training)


class Bert(Architecture):
    about = "BERT is the Transformer's encoder: every token attends to every other, both ways, in one pass."
    prefix = "bert."
    body_pattern = r"(encoder|transformer)\.|embeddings\.(?!position_ids|token_type_ids)"
    output_key = "cls.predictions.decoder.weight"
    aliases: ClassVar[Mapping[str, str]] = {"cls.predictions.decoder.bias": "cls.predictions.bias"}
    block_prefix = "encoder.layer"
    block_names: ClassVar[Mapping[str, str]] = {
        "attention.query": "attention.self.query",
        "attention.key": "attention.self.key",
        "attention.value": "attention.self.value",
        "attention.output": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "feed_forward.up": "intermediate.dense",
        "feed_forward.down": "output.dense",
        "feed_forward_norm": "output.LayerNorm",
    }
    drops_attention_output = embeds_positions = True

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.given = given = self.read_settings(stored)
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.ENCODER,
            vocabulary=given.vocab_size,
            width=given.hidden_size,
            blocks=given.num_hidden_layers,
            heads=given.num_attention_heads,
            head_width=given.hidden_size // given.num_attention_heads,
            inner_width=given.intermediate_size,
            max_tokens=given.max_position_embeddings,
        )
        self.norm = partial(LayerNorm, given.hidden_size, given.layer_norm_eps)
        self.activation, self.dropout = activation(given.hidden_act), given.hidden_dropout_prob
        self.head_dropout = self.dropout if given.classifier_dropout is None else given.classifier_dropout

    def read_settings(self, stored: Mapping[str, Any]) -> BertSettings:
        refuse_variants(stored, position_embedding_type="absolute", is_decoder=False, is_causal=False)
        return read_settings(stored, BertSettings)

    def build_body(self) -> Encoder:
        return BertEncoder(self.config, self.given, self.build_blocks())

    def build_blocks(self, attention: Callable[..., Attention] = Attention) -> list[Block]:
        return [self._block(attention) for _ in range(self.config.blocks)]

    def _block(self, attention: Callable[..., Attention]) -> Block:
        config, given = self.config, self.given
        return Block(
            attention(
                config.width, config.heads, config.head_width, dropout=given.attention_probs_dropout_prob
            ),
            FeedForward(config.width, config.inner_width, self.activation),
            self.norm,
            norm_first=False,
            dropout=self.dropout,
            attention_dropout=self.dropout * self.drops_attention_output,
        )

    def body_keys(self) -> list[Key]:
        tables = {"tokens": "word_embeddings"}
        if self.embeds_positions:
            tables["positions"] = "position_embeddings"
        if self.given.type_vocab_size > 0:
            tables["segments"] = "token_type_embeddings"
        keys = layer_keys(tables, stored=f"{self.prefix}embeddings.", bias=False)
        keys += layer_keys({"embedding_norm": f"{self.prefix}embeddings.LayerNorm"})
        for index in range(self.config.blocks):
            keys += layer_keys(
                self.block_names, f"blocks.{index}.", f"{self.prefix}{self.block_prefix}.{index}."
            )
        return keys

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        return {
            Head.VOCABULARY: HeadLayout(
                lambda config: MaskedWordHead(config, self.activation, self.norm()),
                [
                    *layer_keys({"dense": "dense", "norm": "LayerNorm"}, stored="cls.predictions.transform."),
                    Key("cls.predictions.bias", ("bias",)),
                ],
                "BertForMaskedLM",
            ),
            Head.NEXT_SENTENCE: HeadLayout(
                lambda config: PoolerHead(config, 2, torch.tanh),
                layer_keys({"dense": "bert.pooler.dense", "output": "cls.seq_relationship"}),
                "BertForPreTraining",
            ),
            Head.CLASSIFIER: HeadLayout(
                lambda config: PoolerHead(config, len(config.labels), torch.tanh, self.head_dropout),
                layer_keys({"dense": "bert.pooler.dense", "output": "classifier"}),
                "BertForSequenceClassification",
            ),
            **token_heads("Bert", self.norm, self.dropout),
        }
