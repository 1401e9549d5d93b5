"""DeBERTa-v3: an encoder that keeps what a token is apart from where it is (disentangled attention).

A score adds three products: content with content, content with distance, and distance with content.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import HeadLayout, Key, activation, layer_keys
from core.models.bodies import Encoder
from core.models.config import Head
from core.models.families.bert import Bert, BertSettings
from core.models.heads import PoolerHead, token_heads
from core.models.settings import Share, Size, UnsupportedError, read_settings, refuse_variants
from core.nn.attention import Attention
from core.nn.kernels import is_tracing
from core.nn.layers import Embedding, LayerNorm, drop_out
from core.nn.passes import Pass
from core.nn.positions import Positions


class _Settings(Struct, kw_only=True):
    position_buckets: Size
    max_relative_positions: int = -1
    pos_att_type: str | list[str] = ""
    pooler_dropout: Share = 0.0
    pooler_hidden_act: str = "gelu"
    cls_dropout: Share | None = None
    legacy: bool = True  # which names its masked-word head has


class Distances(Positions):
    """Relative position embeddings. Far distances share one, in logarithmic buckets."""

    name = "Disentangled"
    explanation = "its attention compares each token with a vector for its distance from the other"

    def __init__(self, table: Embedding, norm: LayerNorm, max_distance: int, dropout: float) -> None:
        self.table, self.norm, self.max_distance, self.dropout = table, norm, max_distance, dropout

    def look_up(self, length: int, shared: Pass) -> tuple[Tensor, Tensor]:
        """The vectors that a text of this length needs, and which of them each query and key has."""
        if self not in shared.computed:
            span, places = len(self.table.weight) // 2, torch.arange(length, device=self.table.weight.device)
            offsets, near = places[:, None] - places, span // 2
            share = (offsets.abs().clamp(min=near) / near).log() / math.log((self.max_distance - 1) / near)
            buckets = torch.where(
                offsets.abs() <= near, offsets, offsets.sign() * (near + (share * (near - 1)).ceil().long())
            )
            reach = span if is_tracing() else min(span, length)  # an exported graph takes any length
            first, last = span - reach, span + reach
            shared.computed[self] = (
                self.norm(self.table.weight[first:last]),
                (buckets + span).clamp(0, 2 * span - 1) - first,
            )
        found: tuple[Tensor, Tensor] = shared.computed[self]
        return found


class DisentangledAttention(Attention):
    positions: Distances

    def __init__(self, *sizes: int, **options: Any) -> None:
        super().__init__(*sizes, **options)
        self.scale = (3 * self.head_width) ** -0.5  # since a score is the sum of three products

    def mask(self, queries: Tensor, keys: Tensor, shared: Pass) -> Tensor:
        vectors, rows = self.positions.look_up(queries.shape[2], shared)
        vectors = drop_out(vectors, self.positions.dropout * self.training)
        # The same matrices make a distance's query and key as make a token's.
        as_queries, as_keys = (
            part.view(len(vectors), -1, self.head_width).permute(1, 2, 0)
            for part in self.project(vectors)[:2]
        )
        size = (*queries.shape[:2], -1, -1)
        from_query = (queries @ as_keys).gather(3, rows.expand(size))
        from_key = (keys @ as_queries).gather(3, rows.T.expand(size)).transpose(-1, -2)
        bias: Tensor = (from_query + from_key) * self.scale
        return (bias if shared.mask is None else torch.where(shared.mask, bias, -torch.inf)).contiguous()


class DebertaEncoder(Encoder):
    def __init__(self, architecture: "Deberta") -> None:
        super().__init__(architecture.config)
        own, given = architecture.own, architecture.given
        self.embedding_norm, self.dropout = architecture.norm(), architecture.dropout
        self.relative = Embedding(2 * own.position_buckets, self.config.width)
        self.relative_norm = architecture.norm()
        farthest = (
            own.max_relative_positions if own.max_relative_positions > 0 else given.max_position_embeddings
        )
        distances = Distances(self.relative, self.relative_norm, farthest, self.dropout)
        self.blocks = nn.ModuleList(
            architecture.build_blocks(partial(DisentangledAttention, positions=distances))
        )

    def before_blocks(self, x: Tensor) -> Tensor:
        return drop_out(self.embedding_norm(x), self.dropout * self.training)


class Deberta(Bert):
    about = "Unlike BERT, it has no position embeddings: attention compares tokens with their distances too."
    prefix, embeds_positions = "deberta.", False
    body_pattern = r"encoder\."  # v3 also stores position embeddings that it never uses
    block_names: ClassVar[Mapping[str, str]] = {
        **Bert.block_names,
        **{f"attention.{part}": f"attention.self.{part}_proj" for part in ("query", "key", "value")},
    }

    def read_settings(self, stored: Mapping[str, Any]) -> BertSettings:
        usual = {
            "relative_attention": False,
            "share_att_key": False,
            "position_biased_input": True,
            "norm_rel_ebd": "none",
        }
        width = stored.get("hidden_size")
        refuse_variants(
            usual | dict(stored),
            relative_attention=True,
            share_att_key=True,
            position_biased_input=False,
            norm_rel_ebd="layer_norm",
        )
        refuse_variants(
            stored, type_vocab_size=0, conv_kernel_size=0, embedding_size=width, pooler_hidden_size=width
        )
        self.own = read_settings(stored, _Settings)
        kinds = self.own.pos_att_type
        if set(kinds.lower().split("|") if isinstance(kinds, str) else kinds) != {"c2p", "p2c"}:
            raise UnsupportedError(f"pos_att_type = {kinds} is not supported")
        return read_settings({"layer_norm_eps": 1e-7, **stored, "type_vocab_size": 0}, BertSettings)

    def build_body(self) -> DebertaEncoder:
        return DebertaEncoder(self)

    def body_keys(self) -> list[Key]:
        keys = [Key("deberta.encoder.rel_embeddings.weight", ("relative.weight",))]
        return super().body_keys() + keys + layer_keys({"relative_norm": "deberta.encoder.LayerNorm"})

    def untrained(self, head: Head) -> str | None:
        # Those that `transformers` has trained to fill masks name their class.
        is_original = not self.config.stored.get("architectures")
        return (
            "DeBERTa-v3 was pre-trained to spot replaced tokens, not to fill masks"
            if is_original and head is Head.VOCABULARY
            else None
        )

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        own = self.own
        dropout = self.dropout if own.cls_dropout is None else own.cls_dropout
        masked = replace(super().heads[Head.VOCABULARY], reference_class="DebertaV2ForMaskedLM")
        if not own.legacy:
            stored = "lm_predictions.lm_head."
            masked = replace(
                masked,
                keys=[
                    *layer_keys({"dense": "dense", "norm": "LayerNorm"}, stored=stored),
                    Key(f"{stored}bias", ("bias",)),
                ],
            )
        return {
            Head.VOCABULARY: masked,
            Head.CLASSIFIER: HeadLayout(
                lambda config: PoolerHead(
                    config, len(config.labels), activation(own.pooler_hidden_act), dropout, own.pooler_dropout
                ),
                layer_keys({"dense": "pooler.dense", "output": "classifier"}),
                "DebertaV2ForSequenceClassification",
            ),
            **token_heads("DebertaV2", self.norm, self.dropout),
        }
