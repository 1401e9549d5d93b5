"""Llama and Qwen2: rotary positions, RMS norm, grouped-query attention and a gated feed-forward."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from core.models.architecture import Architecture, Key, layer_keys
from core.models.blocks import Rotation
from core.models.config import ModelConfig, refuse_variants, token_ids
from core.models.decoder import Decoder
from core.models.heads import decoder_heads


class RotaryDecoder(Decoder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.frequencies: Tensor
        self.register_buffer("frequencies", _frequencies(config), persistent=False)

    def embed(self, ids: Tensor, positions: Tensor) -> tuple[Tensor, Rotation | None]:
        angles = positions[:, None, :, None] * self.frequencies
        return self.tokens(ids), Rotation(angles.cos(), angles.sin())


def _frequencies(config: ModelConfig) -> Tensor:
    """The angle that each pair of dimensions turns for one step in position."""
    rope = config.stored.get("rope_parameters") or config.stored.get("rope_scaling") or {}
    base = rope.get("rope_theta") or config.stored.get("rope_theta", 10_000.0)
    frequencies: Tensor = 1 / base ** (torch.arange(0, config.head_width, 2) / config.head_width)
    scaling = rope.get("rope_type") or rope.get("type") or "default"
    if scaling == "default":
        return frequencies
    if scaling not in ("linear", "llama3"):
        raise ValueError(f"the rotary scaling {scaling!r} is not supported")
    slowed: Tensor = frequencies / rope["factor"]
    if scaling == "linear":
        return slowed
    # Llama 3 slows only the dimensions that turned few times in its first, shorter context.
    turns = frequencies * rope["original_max_position_embeddings"] / (2 * math.pi)
    kept = (turns - rope["low_freq_factor"]) / (rope["high_freq_factor"] - rope["low_freq_factor"])
    return torch.lerp(slowed, frequencies, kept.clamp(0, 1))


def _read_llama(stored: Mapping[str, Any]) -> ModelConfig:
    refuse_variants(stored, rope_interleaved=False, partial_rotary_factor=1.0, use_sliding_window=False)
    heads = stored["num_attention_heads"]
    return ModelConfig(
        stored=stored,
        vocabulary=stored["vocab_size"],
        width=stored["hidden_size"],
        blocks=stored["num_hidden_layers"],
        heads=heads,
        head_group=heads // (stored.get("num_key_value_heads") or heads),
        head_width=stored.get("head_dim") or stored["hidden_size"] // heads,
        inner_width=stored["intermediate_size"],
        max_tokens=stored.get("max_position_embeddings", 2048),
        activation=stored.get("hidden_act", "silu"),
        norm_epsilon=stored.get("rms_norm_eps", 1e-6),
        dropout=0.0,
        output_dropout=0.0,
        attention_dropout=stored.get("attention_dropout", 0.0),
        norm_first=True,
        rms_norm=True,
        gated=True,
        bias=stored.get("attention_bias", False),
        feed_forward_bias=stored.get("mlp_bias", False),
        start_id=stored.get("bos_token_id"),
        end_ids=token_ids(stored.get("eos_token_id")),
    )


def _read_qwen2(stored: Mapping[str, Any]) -> ModelConfig:
    return replace(_read_llama(stored), bias=False, query_key_value_bias=True)


def _body_keys(config: ModelConfig) -> list[Key]:
    groups = (
        ({"attention_norm": "input_layernorm", "feed_forward_norm": "post_attention_layernorm"}, False),
        (
            {f"attention.{part}": f"self_attn.{part[0]}_proj" for part in ("query", "key", "value")},
            config.query_key_value_bias or config.bias,
        ),
        ({"attention.output": "self_attn.o_proj"}, config.bias),
        (
            {f"feed_forward.{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
            bool(config.feed_forward_bias),
        ),
    )
    keys = layer_keys({"tokens": "embed_tokens", "final_norm": "norm"}, stored="model.", bias=False)
    for index in range(config.blocks):
        for names, bias in groups:
            keys += layer_keys(names, f"blocks.{index}.", f"model.layers.{index}.", bias=bias)
    return keys


def _architecture(read_config: Callable[[Mapping[str, Any]], ModelConfig], reference: str) -> Architecture:
    return Architecture(
        read_config,
        RotaryDecoder,
        _body_keys,
        heads=decoder_heads(f"{reference}ForCausalLM", reference),
        prefix="model.",
        body_pattern=r"layers\.(?!.*rotary_emb)",  # old checkpoints also stored the frequencies
        output_key="lm_head.weight",
        aliases={"lm_head.weight": "model.embed_tokens.weight"},
    )


LLAMA = _architecture(_read_llama, "Llama")
QWEN2 = _architecture(_read_qwen2, "Qwen2")
