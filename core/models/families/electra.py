"""ELECTRA: BERT's encoder, pre-trained to spot the tokens that a small generator has replaced."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from msgspec import Struct
from torch import Tensor

from core.models.architecture import HeadLayout, Key, activation, layer_keys
from core.models.bodies import Encoder
from core.models.config import Head, ModelConfig
from core.models.families.bert import Bert, BertEncoder, BertSettings
from core.models.heads import (
    MaskedWordHead,
    PoolerHead,
    TwoLayerHead,
    token_heads,
)
from core.models.settings import (
    Size,
    read_settings,
)
from core.nn.blocks import Block
from core.nn.layers import LayerNorm, Linear


class _Settings(Struct):
    embedding_size: Size = 128


class ElectraEncoder(BertEncoder):
    """Its embeddings are narrower than its blocks, and a linear layer widens them."""

    def __init__(self, config: ModelConfig, given: BertSettings, blocks: list[Block], width: int) -> None:
        super().__init__(config, given, blocks, width)
        self.projection = Linear(width, config.width)

    def token_vectors(self, ids: Tensor) -> Tensor:
        narrow = super().token_vectors(ids)
        return self.projection.forward(narrow) - self.projection.forward(torch.zeros_like(narrow[:1]))

    def before_blocks(self, x: Tensor) -> Tensor:
        return self.projection.forward(super().before_blocks(x))


class Electra(Bert):
    about = "It has BERT's layers, and was pre-trained to spot replaced tokens, not to fill masks."
    prefix, output_key = "electra.", "generator_lm_head.weight"
    aliases: ClassVar[Mapping[str, str]] = {}

    def __init__(self, stored: Mapping[str, Any]) -> None:
        super().__init__(stored)
        self.embedding_width = read_settings(stored, _Settings).embedding_size
        self.projects = self.embedding_width != self.config.width

    def build_body(self) -> Encoder:
        if self.projects:
            return ElectraEncoder(self.config, self.given, self.build_blocks(), self.embedding_width)
        return super().build_body()

    def body_keys(self) -> list[Key]:
        return super().body_keys() + layer_keys({"projection": "electra.embeddings_project"}) * self.projects

    def untrained(self, head: Head) -> str | None:
        is_discriminator = self.config.stored.get("architectures") == ["ElectraForPreTraining"]
        return (
            "it is a discriminator, and only its generator fills masks"
            if is_discriminator and head is Head.VOCABULARY
            else None
        )

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        gelu, dropout = activation("gelu"), self.head_dropout
        tokens = token_heads("Electra", self.norm, dropout)
        return {
            Head.VOCABULARY: HeadLayout(
                lambda config: MaskedWordHead(
                    config, gelu, LayerNorm(self.embedding_width, self.given.layer_norm_eps)
                ),
                [
                    *layer_keys({"dense": "dense", "norm": "LayerNorm"}, stored="generator_predictions."),
                    Key("generator_lm_head.bias", ("bias",)),
                ],
                "ElectraForMaskedLM",
            ),
            Head.DISCRIMINATOR: HeadLayout(
                lambda config: TwoLayerHead(config.width, 1, self.activation),
                layer_keys(
                    {"dense": "dense", "output": "dense_prediction"}, stored="discriminator_predictions."
                ),
                "ElectraForPreTraining",
            ),
            Head.CLASSIFIER: HeadLayout(
                lambda config: PoolerHead(config, len(config.labels), gelu, dropout, dropout),
                layer_keys({"dense": "dense", "output": "out_proj"}, stored="classifier."),
                "ElectraForSequenceClassification",
            ),
            Head.TAGGER: tokens[Head.TAGGER],
            Head.SPAN: tokens[Head.SPAN],
        }
