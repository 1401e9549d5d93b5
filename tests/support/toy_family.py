"""A family that Clozelab does not have: an encoder with rotary positions, whose norms come first."""

from functools import partial

import torch
from msgspec import Struct
from torch import nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, layer_keys
from core.models.bodies import Encoder
from core.models.config import Head, Kind, ModelConfig
from core.models.heads import PoolerHead, VocabularyHead
from core.models.settings import Size, read_settings
from core.nn.attention import Attention
from core.nn.blocks import Block, FeedForward
from core.nn.layers import LayerNorm
from core.nn.positions import Rotary


class Settings(Struct):
    entries: Size
    width: Size
    layers: Size


class ToyEncoder(Encoder):
    def __init__(self, config):
        super().__init__(config)
        norm = partial(LayerNorm, config.width, 1e-5, bias=False)
        rotary = Rotary(100 ** -torch.linspace(0, 1, config.head_width // 2))
        self.blocks = nn.ModuleList(
            Block(
                Attention(config.width, config.heads, config.head_width, positions=rotary),
                FeedForward(config.width, config.inner_width, activation("relu")),
                norm,
                norm_first=True,
            )
            for _ in range(config.blocks)
        )
        self.final_norm = norm()

    def after_blocks(self, x):
        return self.final_norm(x)


class Toy(Architecture):
    body_pattern = r"blocks\."

    def __init__(self, stored):
        given = read_settings(stored, Settings)
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.ENCODER,
            vocabulary=given.entries,
            width=given.width,
            blocks=given.layers,
            heads=2,
            head_width=given.width // 2,
            inner_width=2 * given.width,
            max_tokens=64,
        )

    def build_body(self):
        return ToyEncoder(self.config)

    def body_keys(self):
        """Its checkpoints use our own names."""
        return [Key(name, (name,)) for name, _ in self.build_body().named_parameters()]

    @property
    def heads(self):
        return {
            Head.VOCABULARY: HeadLayout(VocabularyHead, [], "ToyForMaskedLM"),
            Head.CLASSIFIER: HeadLayout(
                lambda config: PoolerHead(config, len(config.labels), torch.tanh),
                layer_keys({"dense": "pooler", "output": "classifier"}),
                "ToyForSequenceClassification",
            ),
        }
