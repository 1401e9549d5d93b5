"""GPT-NeoX and Pythia: a decoder in which attention and the feed-forward work side by side."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, joined_keys, layer_keys
from core.models.bodies import Decoder
from core.models.config import Head, Kind, ModelConfig
from core.models.heads import (
    decoder_heads,
)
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
from core.nn.blocks import Block, FeedForward, ParallelBlock
from core.nn.layers import LayerNorm, drop_out
from core.nn.positions import Rotary, rotary_frequencies


class _Rope(Struct, kw_only=True):
    rope_theta: float | None = None
    partial_rotary_factor: Share | None = None
    rope_type: Literal["default"] = "default"


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    hidden_size: Size
    num_hidden_layers: Size
    num_attention_heads: Size
    intermediate_size: Size
    max_position_embeddings: Size = 2048
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-5
    attention_dropout: Share = 0.0
    hidden_dropout: Share = 0.0
    attention_bias: bool = True
    use_parallel_residual: bool = True
    rotary_emb_base: float = 10_000.0
    rotary_pct: Share = 0.25  # of each head's dimensions
    rope_parameters: _Rope | None = None  # the newer form of those two
    bos_token_id: TokenId = 0
    eos_token_id: TokenIds = 2


class NeoxDecoder(Decoder):
    def __init__(self, config: ModelConfig, given: _Settings) -> None:
        super().__init__(config)
        rope, norm = given.rope_parameters or _Rope(), partial(LayerNorm, config.width, given.layer_norm_eps)
        share = given.rotary_pct if rope.partial_rotary_factor is None else rope.partial_rotary_factor
        rotary = Rotary(
            rotary_frequencies(rope.rope_theta or given.rotary_emb_base, int(config.head_width * share))
        )
        self.dropout, bias = given.hidden_dropout, given.attention_bias
        self.blocks = nn.ModuleList(
            (ParallelBlock if given.use_parallel_residual else Block)(
                Attention(
                    config.width,
                    config.heads,
                    config.head_width,
                    positions=rotary,
                    bias=bias,
                    output_bias=bias,
                    dropout=given.attention_dropout,
                ),
                FeedForward(config.width, config.inner_width, activation(given.hidden_act)),
                norm,
                norm_first=True,
                dropout=self.dropout,
                attention_dropout=self.dropout,
            )
            for _ in range(config.blocks)
        )
        self.final_norm = norm()

    def before_blocks(self, x: Tensor) -> Tensor:
        return drop_out(x, self.dropout * self.training)

    def after_blocks(self, x: Tensor) -> Tensor:
        return self.final_norm.forward(x)


_BLOCK = {
    "attention_norm": "input_layernorm",
    "feed_forward_norm": "post_attention_layernorm",
    "feed_forward.up": "mlp.dense_h_to_4h",
    "feed_forward.down": "mlp.dense_4h_to_h",
}


class GptNeox(Architecture):
    about = "Unlike GPT-2, it has rotary positions, and its attention and feed-forward work side by side."
    prefix, output_key, tied_by_default = "gpt_neox.", "embed_out.weight", False
    body_pattern = r"layers\.\d+\.(?!attention\.(bias|masked_bias|rotary_emb))"  # those are no weights
    aliases: ClassVar[Mapping[str, str]] = {"lm_head.weight": "embed_out.weight"}

    def __init__(self, stored: Mapping[str, Any]) -> None:
        refuse_variants(stored, rope_scaling={}, is_causal=True)
        self.given = given = read_settings(stored, _Settings)
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.DECODER,
            vocabulary=given.vocab_size,
            width=given.hidden_size,
            blocks=given.num_hidden_layers,
            heads=given.num_attention_heads,
            head_width=given.hidden_size // given.num_attention_heads,
            inner_width=given.intermediate_size,
            max_tokens=given.max_position_embeddings,
            start_id=given.bos_token_id,
            end_ids=token_ids(given.eos_token_id),
        )

    def build_body(self) -> NeoxDecoder:
        return NeoxDecoder(self.config, self.given)

    def body_keys(self) -> list[Key]:
        keys, bias = [Key("gpt_neox.embed_in.weight", ("tokens.weight",))], self.given.attention_bias
        keys += layer_keys({"final_norm": "gpt_neox.final_layer_norm"})
        for index in range(self.config.blocks):
            ours, stored = f"blocks.{index}.", f"gpt_neox.layers.{index}."
            keys += layer_keys(_BLOCK, ours, stored)
            keys += layer_keys({"attention.output": "attention.dense"}, ours, stored, bias=bias)
            inputs = [f"{ours}attention.{part}" for part in ("query", "key", "value")]
            keys += joined_keys(
                f"{stored}attention.query_key_value", inputs, bias=bias, groups=self.config.heads
            )
        return keys

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        return decoder_heads("GPTNeoXForCausalLM", "GPTNeoX")
