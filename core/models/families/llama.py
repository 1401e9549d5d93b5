"""Llama, Qwen2 and Qwen3: rotary positions, RMS norm, grouped-query attention and a gated feed-forward."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, layer_keys
from core.models.bodies import Decoder
from core.models.config import Head, Kind, ModelConfig
from core.models.heads import decoder_heads
from core.models.settings import (
    SettingError,
    Share,
    Size,
    TokenId,
    TokenIds,
    UnsupportedError,
    read_settings,
    refuse_variants,
    token_ids,
)
from core.nn.attention import Attention
from core.nn.blocks import Block, FeedForward
from core.nn.layers import RmsNorm
from core.nn.positions import Rotary, rotary_frequencies


class _Rope(Struct, kw_only=True):
    rope_theta: float | None = None
    rope_type: str | None = None
    type: str | None = None  # its older name
    factor: float | None = None
    low_freq_factor: float = 0
    high_freq_factor: float = 0
    original_max_position_embeddings: Size | None = None
    partial_rotary_factor: float | None = None


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    hidden_size: Size
    num_hidden_layers: Size
    num_attention_heads: Size
    intermediate_size: Size
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    max_position_embeddings: Size = 2048
    hidden_act: str = "silu"
    rms_norm_eps: float = 1e-6
    attention_dropout: Share | None = 0.0
    attention_bias: bool = False
    mlp_bias: bool = False
    layer_types: list[str] | None = None
    rope_theta: float = 10_000.0
    rope_parameters: _Rope | None = None
    rope_scaling: _Rope | None = None  # its older name
    bos_token_id: TokenId = 1
    eos_token_id: TokenIds = 2


class _Qwen2Settings(_Settings, kw_only=True):
    max_position_embeddings: Size = 32_768
    bos_token_id: TokenId = None
    eos_token_id: TokenIds = None


class _Qwen3Settings(_Qwen2Settings, kw_only=True):
    head_dim: Size | None = 128


class LlamaDecoder(Decoder):
    def __init__(self, config: ModelConfig, blocks: list[Block], final_norm: RmsNorm) -> None:
        super().__init__(config)
        self.blocks, self.final_norm = nn.ModuleList(blocks), final_norm

    def after_blocks(self, x: Tensor) -> Tensor:
        return self.final_norm.forward(x)


def _frequencies(config: ModelConfig, given: _Settings) -> Tensor:
    """The angle that each pair of dimensions turns for one step in position."""
    rope = given.rope_scaling or given.rope_parameters or _Rope()
    base = rope.rope_theta or given.rope_theta
    frequencies = rotary_frequencies(base, config.head_width)
    scaling = rope.rope_type or rope.type or "default"
    if rope.partial_rotary_factor not in (None, 1):
        raise UnsupportedError(f"partial_rotary_factor = {rope.partial_rotary_factor} is not supported")
    if scaling == "default":
        return frequencies
    if scaling not in ("linear", "llama3"):
        raise UnsupportedError(f"the rotary scaling {scaling!r} is not supported")
    low, high = rope.low_freq_factor, rope.high_freq_factor
    if not rope.factor or (scaling == "llama3" and not low < high):
        raise SettingError(f"the rotary scaling {scaling!r} lacks its factors")
    slowed: Tensor = frequencies / rope.factor
    if scaling == "linear":
        return slowed
    # Llama 3's RoPE scaling slows only the frequencies that are low for its original context.
    turns = frequencies * (rope.original_max_position_embeddings or config.max_tokens) / (2 * math.pi)
    return torch.lerp(slowed, frequencies, ((turns - low) / (high - low)).clamp(0, 1))


class Llama(Architecture):
    prefix = "model."
    body_pattern = r"layers\.(?!.*rotary_emb)"  # old checkpoints also stored the frequencies
    aliases: ClassVar[Mapping[str, str]] = {"lm_head.weight": "model.embed_tokens.weight"}
    reference, settings = "Llama", _Settings
    about = "Unlike GPT-2, it has rotary positions, RMS norm and a gated feed-forward."
    tied_by_default = norms_heads = False

    def __init__(self, stored: Mapping[str, Any]) -> None:
        refuse_variants(
            stored,
            rope_interleaved=False,
            partial_rotary_factor=1.0,
            use_sliding_window=False,
            is_causal=True,
        )
        self.given = given = read_settings(stored, self.settings)
        if other := set(given.layer_types or ()) - {"full_attention"}:
            raise UnsupportedError(f"layer_types has {min(other)}, which is not supported")
        heads = given.num_attention_heads
        shared_heads = given.num_key_value_heads or given.num_attention_heads
        if heads % shared_heads:
            raise SettingError(f"num_key_value_heads = {shared_heads} does not divide its {heads} heads")
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.DECODER,
            vocabulary=given.vocab_size,
            width=given.hidden_size,
            blocks=given.num_hidden_layers,
            heads=heads,
            head_group=heads // shared_heads,
            head_width=given.head_dim or given.hidden_size // heads,
            inner_width=given.intermediate_size,
            max_tokens=given.max_position_embeddings,
            gated=True,
            start_id=given.bos_token_id,
            end_ids=token_ids(given.eos_token_id),
        )
        self.norm = partial(RmsNorm, given.hidden_size, given.rms_norm_eps)
        self.input_bias = self.output_bias = given.attention_bias
        self.feed_forward_bias = given.mlp_bias

    def build_body(self) -> LlamaDecoder:
        rotary = Rotary(_frequencies(self.config, self.given))
        return LlamaDecoder(
            self.config, [self._block(rotary) for _ in range(self.config.blocks)], self.norm()
        )

    def _block(self, rotary: Rotary) -> Block:
        config, given = self.config, self.given
        attention = Attention(
            config.width,
            config.heads,
            config.head_width,
            positions=rotary,
            group=config.head_group,
            bias=self.input_bias,
            output_bias=self.output_bias,
            dropout=given.attention_dropout or 0.0,
            head_norm=partial(RmsNorm, config.head_width, given.rms_norm_eps) if self.norms_heads else None,
        )
        feed_forward = FeedForward(
            config.width,
            config.inner_width,
            activation(given.hidden_act),
            gated=True,
            bias=self.feed_forward_bias,
        )
        return Block(attention, feed_forward, self.norm, norm_first=True)

    def body_keys(self) -> list[Key]:
        inputs = {f"attention.{part}": f"self_attn.{part[0]}_proj" for part in ("query", "key", "value")}
        groups = (
            ({"attention_norm": "input_layernorm", "feed_forward_norm": "post_attention_layernorm"}, False),
            (inputs, self.input_bias),
            ({"attention.output": "self_attn.o_proj"}, self.output_bias),
            (
                {f"feed_forward.{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
                self.feed_forward_bias,
            ),
        )
        head_norms = {f"attention.{part}_norm": f"self_attn.{part[0]}_norm" for part in ("query", "key")}
        keys = layer_keys({"tokens": "embed_tokens", "final_norm": "norm"}, stored="model.", bias=False)
        for index in range(self.config.blocks):
            for names, bias in (*groups, *[(head_norms, False)] * self.norms_heads):
                keys += layer_keys(names, f"blocks.{index}.", f"model.layers.{index}.", bias=bias)
        return keys

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        return decoder_heads(f"{self.reference}ForCausalLM", self.reference)


class Qwen2(Llama):
    reference, settings = "Qwen2", _Qwen2Settings

    def __init__(self, stored: Mapping[str, Any]) -> None:
        super().__init__(stored)
        self.input_bias, self.output_bias, self.feed_forward_bias = True, False, False


class Qwen3(Llama):
    reference, settings, norms_heads = "Qwen3", _Qwen3Settings, True
    about = "Unlike GPT-2, it has rotary positions and a gated feed-forward, and normalises queries and keys."

    def __init__(self, stored: Mapping[str, Any]) -> None:
        super().__init__(stored)
        self.feed_forward_bias = False
