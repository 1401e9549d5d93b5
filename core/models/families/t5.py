"""T5 and FLAN-T5: an encoder reads the input both ways, and a decoder writes the output."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, Body, HeadLayout, Key, layer_keys
from core.models.config import Head, ModelConfig
from core.models.heads import VocabularyHead
from core.models.settings import (
    Share,
    Size,
    TokenId,
    TokenIds,
    read_settings,
    token_ids,
)
from core.nn.blocks import Blocks, Pass, causal_mask, padding_mask
from core.nn.cache import KeyValueCache
from core.nn.hooks import Capture
from core.nn.layers import Embedding, Norm, drop_out

# Relative positions set no limit of their own; this one bounds attention's memory.
_MAX_TOKENS = 2048


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    d_model: Size
    d_kv: Size
    d_ff: Size
    num_layers: Size
    num_heads: Size
    num_decoder_layers: Size | None = None
    relative_attention_num_buckets: Size = 32
    relative_attention_max_distance: Size = 128
    feed_forward_proj: str = "relu"
    dense_act_fn: str | None = None  # these two follow from feed_forward_proj, unless they are given
    is_gated_act: bool | None = None
    layer_norm_epsilon: float = 1e-6
    dropout_rate: Share = 0.1
    tie_word_embeddings: bool | None = None
    scale_decoder_outputs: bool | None = None
    pad_token_id: TokenId = 0
    decoder_start_token_id: TokenId = None
    eos_token_id: TokenIds = 1


class _Stack(nn.Module):
    """The encoder or the decoder. Position enters as a learned bias on attention, by distance."""

    def __init__(self, config: ModelConfig, *, decoder: bool) -> None:
        super().__init__()
        given = read_settings(config.stored, _Settings)
        self.buckets = given.relative_attention_num_buckets
        self.max_distance = given.relative_attention_max_distance
        self.both_ways = not decoder
        self.dropout = config.dropout
        self.distances = Embedding(self.buckets, config.heads)
        self.blocks = Blocks(config, config.decoder_blocks if decoder else config.blocks, cross=decoder)
        self.final_norm = Norm(config)

    def bias(self, new: int, total: int, allowed: Tensor | None) -> Tensor:
        """[batch or 1, heads, new, total], for the last `new` of `total` tokens."""
        keys = torch.arange(total, device=self.distances.weight.device)
        bias: Tensor = self.distances(self.bucket(keys - keys[total - new :, None])).permute(2, 0, 1)[None]
        return bias.contiguous() if allowed is None else torch.where(allowed, bias, -torch.inf)

    def bucket(self, offset: Tensor) -> Tensor:
        """Near distances have a bucket each; far ones share buckets that widen logarithmically."""
        buckets = self.buckets // 2 if self.both_ways else self.buckets
        distance = offset.abs() if self.both_ways else (-offset).clamp(min=0)
        near = buckets // 2
        share = torch.log(distance.clamp(min=1) / near) / math.log(self.max_distance / near)
        far = (near + (share * (buckets - near)).long()).clamp(max=buckets - 1)
        bucket = torch.where(distance < near, distance, far)
        return bucket + buckets * (offset > 0) if self.both_ways else bucket

    def forward(self, x: Tensor, shared: Pass) -> Tensor:
        hidden = self.blocks(drop_out(x, self.dropout * self.training), shared)
        return drop_out(self.final_norm(hidden), self.dropout * self.training)


class EncoderDecoder(Body):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder = _Stack(config, decoder=False)
        self.decoder = _Stack(config, decoder=True)

    def encode(self, ids: Tensor, real: Tensor | None = None, capture: Capture | None = None) -> Tensor:
        """[batch, length] -> [batch, length, width]. `real` is False at padding."""
        bias = self.encoder.bias(ids.shape[1], ids.shape[1], padding_mask(real))
        memory: Tensor = self.encoder(self.tokens(ids), Pass("encoder", bias, capture))
        return memory

    def decode(
        self,
        ids: Tensor,
        memory: Tensor,
        memory_real: Tensor | None = None,
        cache: KeyValueCache | None = None,
        capture: Capture | None = None,
    ) -> Tensor:
        """[batch, new] -> [batch, new, width], attending to the encoder's output."""
        new = ids.shape[1]
        total = new + (cache.length if cache else 0)
        bias = self.decoder.bias(new, total, causal_mask(new, total, None, ids.device))
        shared = Pass("decoder", bias, capture, cache, memory=memory, memory_mask=padding_mask(memory_real))
        hidden: Tensor = self.decoder(self.tokens(ids), shared)
        return hidden


def _read_config(stored: Mapping[str, Any]) -> ModelConfig:
    given = read_settings(stored, _Settings)
    feed_forward, dropout = given.feed_forward_proj, given.dropout_rate
    activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    start_id = given.decoder_start_token_id
    return ModelConfig(
        stored=stored,
        vocabulary=given.vocab_size,
        width=given.d_model,
        blocks=given.num_layers,
        decoder_blocks=given.num_decoder_layers or given.num_layers,
        heads=given.num_heads,
        head_width=given.d_kv,
        inner_width=given.d_ff,
        max_tokens=_MAX_TOKENS,
        activation=given.dense_act_fn or activation,
        gated=feed_forward.startswith("gated-") if given.is_gated_act is None else given.is_gated_act,
        norm_epsilon=given.layer_norm_epsilon,
        dropout=dropout,
        output_dropout=dropout,
        attention_dropout=dropout,
        inner_dropout=dropout,
        norm_first=True,
        rms_norm=True,
        bias=False,
        scale_attention=False,
        start_id=given.pad_token_id if start_id is None else start_id,
        end_ids=token_ids(given.eos_token_id),
    )


def _vocabulary_head(config: ModelConfig) -> VocabularyHead:
    # The first T5 rescales before its tied head; T5 1.1 and FLAN-T5 do not.
    given = read_settings(config.stored, _Settings)
    scaled = given.scale_decoder_outputs
    scaled = given.tie_word_embeddings is not False if scaled is None else scaled
    return VocabularyHead(config, config.width**-0.5 if scaled else 1.0)


def _block_names(config: ModelConfig, *, decoder: bool) -> dict[str, str]:
    attentions = {"attention": "SelfAttention"} | ({"cross_attention": "EncDecAttention"} if decoder else {})
    names = {}
    for index, (ours, stored) in enumerate(attentions.items()):
        names[f"{ours}_norm"] = f"{index}.layer_norm"
        for part in ("query", "key", "value", "output"):
            names[f"{ours}.{part}"] = f"{index}.{stored}.{part[0]}"
    last = len(attentions)
    matrices = ({"gate": "wi_0", "up": "wi_1"} if config.gated else {"up": "wi"}) | {"down": "wo"}
    names |= {f"feed_forward.{ours}": f"{last}.DenseReluDense.{stored}" for ours, stored in matrices.items()}
    return names | {"feed_forward_norm": f"{last}.layer_norm"}


def _body_keys(config: ModelConfig) -> list[Key]:
    keys = [Key("shared.weight", ("tokens.weight",))]
    once = {
        "distances": "block.0.layer.0.SelfAttention.relative_attention_bias",
        "final_norm": "final_layer_norm",
    }
    for stack, blocks in (("encoder", config.blocks), ("decoder", config.decoder_blocks)):
        keys += layer_keys(once, f"{stack}.", f"{stack}.", bias=False)
        names = _block_names(config, decoder=stack == "decoder")
        for index in range(blocks):
            keys += layer_keys(names, f"{stack}.blocks.{index}.", f"{stack}.block.{index}.layer.", bias=False)
    return keys


T5 = Architecture(
    _read_config,
    EncoderDecoder,
    _body_keys,
    heads={Head.VOCABULARY: HeadLayout(_vocabulary_head, [], "T5ForConditionalGeneration")},
    prefix="",
    # Early checkpoints hold a position bias for cross-attention that was never used.
    body_pattern=r"(en|de)coder\.block\.(?!.*EncDecAttention\.relative)",
    output_key="lm_head.weight",
    aliases={"encoder.embed_tokens.weight": "shared.weight"},
)
