"""GPT-2: a decoder with learned position embeddings."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, layer_keys
from core.models.bodies import Decoder
from core.models.config import Head, Kind, ModelConfig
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
from core.nn.attention import Attention
from core.nn.blocks import Block, FeedForward
from core.nn.layers import Embedding, LayerNorm, drop_out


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
    def __init__(self, config: ModelConfig, given: _Settings) -> None:
        super().__init__(config)
        width, norm = config.width, partial(LayerNorm, config.width, given.layer_norm_epsilon)
        self.blocks = nn.ModuleList(
            Block(
                Attention(
                    width,
                    config.heads,
                    config.head_width,
                    scaled=given.scale_attn_weights,
                    dropout=given.attn_pdrop,
                ),
                FeedForward(width, config.inner_width, activation(given.activation_function)),
                norm,
                norm_first=True,
                dropout=given.resid_pdrop,
                attention_dropout=given.resid_pdrop,
            )
            for _ in range(config.blocks)
        )
        self.final_norm = norm()
        self.positions = Embedding(config.max_tokens, width)
        self.dropout = given.embd_pdrop

    def input_parts(
        self, ids: Tensor, segments: Tensor | None = None, positions: Tensor | None = None
    ) -> dict[str, Tensor]:
        places = (
            self.positions.weight[None, : ids.shape[1]] if positions is None else self.positions(positions)
        )
        return {"token": self.tokens(ids), "position": places}

    def before_blocks(self, x: Tensor) -> Tensor:
        return drop_out(x, self.dropout * self.training)

    def after_blocks(self, x: Tensor) -> Tensor:
        return self.final_norm.forward(x)


# GPT-2 stores its matrices transposed, and query, key and value as one.
_MATRICES = {
    "attn.c_attn": ("attention.query", "attention.key", "attention.value"),
    "attn.c_proj": ("attention.output",),
    "mlp.c_fc": ("feed_forward.up",),
    "mlp.c_proj": ("feed_forward.down",),
}


class Gpt2(Architecture):
    about = "Unlike BERT, it lets a token attend only to those before it, and normalises before each layer."
    prefix = "transformer."
    body_pattern = r"h\.\d+\.(?!attn\.(masked_)?bias)"  # attn.bias is only a stored causal mask
    aliases: ClassVar[Mapping[str, str]] = {"lm_head.weight": "transformer.wte.weight"}

    def __init__(self, stored: Mapping[str, Any]) -> None:
        refuse_variants(stored, scale_attn_by_inverse_layer_idx=False, is_causal=True)
        self.given = given = read_settings(stored, _Settings)
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.DECODER,
            vocabulary=given.vocab_size,
            width=given.n_embd,
            blocks=given.n_layer,
            heads=given.n_head,
            head_width=given.n_embd // given.n_head,
            inner_width=given.n_inner or 4 * given.n_embd,
            max_tokens=given.n_positions,
            start_id=given.bos_token_id,
            end_ids=token_ids(given.eos_token_id),
        )

    def build_body(self) -> Gpt2Decoder:
        return Gpt2Decoder(self.config, self.given)

    def body_keys(self) -> list[Key]:
        keys = layer_keys({"tokens": "wte", "positions": "wpe"}, stored="transformer.", bias=False)
        keys += layer_keys({"final_norm": "transformer.ln_f"})
        for index in range(self.config.blocks):
            ours, stored = f"blocks.{index}.", f"transformer.h.{index}."
            keys += layer_keys({"attention_norm": "ln_1", "feed_forward_norm": "ln_2"}, ours, stored)
            keys += [
                Key(
                    f"{stored}{name}.{part}",
                    tuple(f"{ours}{each}.{part}" for each in layers),
                    part == "weight",
                )
                for name, layers in _MATRICES.items()
                for part in ("weight", "bias")
            ]
        return keys

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        return decoder_heads("GPT2LMHeadModel", "GPT2")
