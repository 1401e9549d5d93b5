"""GPT-2: the Transformer's decoder, in which a token attends only to those before it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.models.architecture import Architecture, Body, HeadLayout, Key, layer_keys
from core.models.blocks import Blocks, Pass, causal_mask
from core.models.cache import KeyValueCache
from core.models.capture import Capture
from core.models.config import Head, ModelConfig, refuse_variants, token_ids
from core.models.heads import VocabularyHead
from core.models.layers import Embedding, Norm


class Decoder(Body):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.positions = Embedding(config.max_tokens, config.width)
        self.blocks = Blocks(config, config.blocks)
        self.final_norm = Norm(config)

    def input_parts(self, ids: Tensor, segments: Tensor | None = None) -> dict[str, Tensor]:
        return super().input_parts(ids) | {"position": self.positions.weight[None, : ids.shape[1]]}

    def forward(
        self,
        ids: Tensor,
        real: Tensor | None = None,
        cache: KeyValueCache | None = None,
        capture: Capture | None = None,
    ) -> Tensor:
        """[batch, new] -> [batch, new, width]. `real` is False at padding, and covers cached tokens too."""
        new = ids.shape[1]
        total = new + (cache.length if cache else 0)
        if real is None:
            positions = torch.arange(total - new, total, device=ids.device)
        else:
            positions = (real.cumsum(1)[:, -new:] - 1).clamp(min=0)
        x = self.tokens(ids) + self.positions(positions)
        x = functional.dropout(x, self.config.stored.get("embd_pdrop", 0.1), self.training)
        shared = Pass("decoder", causal_mask(new, total, real, ids.device), capture, cache)
        hidden: Tensor = self.final_norm(self.blocks(x, shared))
        return hidden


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
    Decoder,
    _body_keys,
    heads={Head.VOCABULARY: HeadLayout(VocabularyHead, [], "GPT2LMHeadModel")},
    prefix="transformer.",
    body_pattern=r"h\.\d+\.(?!attn\.(masked_)?bias)",  # attn.bias is only a stored causal mask
    output_key="lm_head.weight",
    aliases={"lm_head.weight": "transformer.wte.weight"},
)
