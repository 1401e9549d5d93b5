"""GPT-2: a decoder with learned position embeddings."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from core.models.architecture import Architecture, Key, layer_keys
from core.models.blocks import Rotation
from core.models.config import ModelConfig, refuse_variants, token_ids
from core.models.decoder import Decoder
from core.models.heads import decoder_heads
from core.models.layers import Embedding, drop_out


class Gpt2Decoder(Decoder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.positions = Embedding(config.max_tokens, config.width)

    def input_parts(self, ids: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        return super().input_parts(ids) | {"position": self.positions.weight[None, : ids.shape[1]]}

    def embed(self, ids: Tensor, positions: Tensor) -> tuple[Tensor, Rotation | None]:
        x = self.tokens(ids) + self.positions(positions)
        return drop_out(x, self.config.stored.get("embd_pdrop", 0.1) * self.training), None


def _read_config(stored: Mapping[str, Any]) -> ModelConfig:
    refuse_variants(stored, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False)
    return ModelConfig(
        stored=stored,
        vocabulary=stored["vocab_size"],
        width=stored["n_embd"],
        blocks=stored["n_layer"],
        heads=stored["n_head"],
        head_width=stored["n_embd"] // stored["n_head"],
        inner_width=stored.get("n_inner") or 4 * stored["n_embd"],
        max_tokens=stored.get("n_positions", 1024),
        activation=stored.get("activation_function", "gelu_new"),
        norm_epsilon=stored.get("layer_norm_epsilon", 1e-5),
        dropout=stored.get("resid_pdrop", 0.1),
        output_dropout=stored.get("resid_pdrop", 0.1),
        attention_dropout=stored.get("attn_pdrop", 0.1),
        norm_first=True,
        scale_attention=stored.get("scale_attn_weights", True),
        start_id=stored.get("bos_token_id"),
        end_ids=token_ids(stored.get("eos_token_id")),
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
