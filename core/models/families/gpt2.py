"""GPT-2: a decoder with learned position embeddings."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from torch import Tensor

from core.models.architecture import Architecture, Key, layer_keys
from core.models.config import ModelConfig
from core.models.decoder import Decoder
from core.models.heads import decoder_heads
from core.models.settings import (
    Share,
    Size,
    TokenId,
    TokenIds,
    read_settings,
    refuse_variants,
    token_ids,
)
from core.nn.blocks import Rotation
from core.nn.layers import Embedding, drop_out


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    n_embd: Size
    n_layer: Size
    n_head: Size
    n_inner: Size | None = None
    n_positions: Size = 1024
    activation_function: str = "gelu_new"
    layer_norm_epsilon: float = 1e-5
    resid_pdrop: Share = 0.1
    embd_pdrop: Share = 0.1
    attn_pdrop: Share = 0.1
    scale_attn_weights: bool = True
    bos_token_id: TokenId = 50256
    eos_token_id: TokenIds = 50256


class Gpt2Decoder(Decoder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.positions = Embedding(config.max_tokens, config.width)
        self.dropout = read_settings(config.stored, _Settings).embd_pdrop

    def input_parts(self, ids: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        return super().input_parts(ids) | {"position": self.positions.weight[None, : ids.shape[1]]}

    def embed(self, ids: Tensor, positions: Tensor) -> tuple[Tensor, Rotation | None]:
        x = self.tokens(ids) + self.positions(positions)
        return drop_out(x, self.dropout * self.training), None


def _read_config(stored: Mapping[str, Any]) -> ModelConfig:
    refuse_variants(stored, scale_attn_by_inverse_layer_idx=False, is_causal=True)
    given = read_settings(stored, _Settings)
    return ModelConfig(
        stored=stored,
        vocabulary=given.vocab_size,
        width=given.n_embd,
        blocks=given.n_layer,
        heads=given.n_head,
        head_width=given.n_embd // given.n_head,
        inner_width=given.n_inner or 4 * given.n_embd,
        max_tokens=given.n_positions,
        activation=given.activation_function,
        norm_epsilon=given.layer_norm_epsilon,
        dropout=given.resid_pdrop,
        output_dropout=given.resid_pdrop,
        attention_dropout=given.attn_pdrop,
        norm_first=True,
        scale_attention=given.scale_attn_weights,
        start_id=given.bos_token_id,
        end_ids=token_ids(given.eos_token_id),
    )


# GPT-2 stores its matrices transposed, and query, key and value as one.
_MATRICES = {
    "attn.c_attn": ("attention.query", "attention.key", "attention.value"),
    "attn.c_proj": ("attention.output",),
    "mlp.c_fc": ("feed_forward.up",),
    "mlp.c_proj": ("feed_forward.down",),
}


def _body_keys(config: ModelConfig) -> list[Key]:
    keys = layer_keys({"tokens": "wte", "positions": "wpe"}, stored="transformer.", bias=False)
    keys += layer_keys({"final_norm": "transformer.ln_f"})
    for index in range(config.blocks):
        ours, stored = f"blocks.{index}.", f"transformer.h.{index}."
        keys += layer_keys({"attention_norm": "ln_1", "feed_forward_norm": "ln_2"}, ours, stored)
        keys += [
            Key(
                f"{stored}{name}.{part}", tuple(f"{ours}{layer}.{part}" for layer in layers), part == "weight"
            )
            for name, layers in _MATRICES.items()
            for part in ("weight", "bias")
        ]
    return keys


GPT2 = Architecture(
    _read_config,
    Gpt2Decoder,
    _body_keys,
    heads=decoder_heads("GPT2LMHeadModel", "GPT2"),
    prefix="transformer.",
    body_pattern=r"h\.\d+\.(?!attn\.(masked_)?bias)",  # attn.bias is only a stored causal mask
    output_key="lm_head.weight",
    aliases={"lm_head.weight": "transformer.wte.weight"},
)
