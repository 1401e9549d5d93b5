"""ModernBERT: an encoder with rotary positions, whose blocks mostly attend only to nearby tokens."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, joined_keys, layer_keys
from core.models.bodies import Encoder
from core.models.config import Head, Kind, ModelConfig
from core.models.heads import (
    MaskedWordHead,
    TwoLayerHead,
)
from core.models.settings import (
    Share,
    Size,
    read_settings,
    refuse_variants,
)
from core.nn.attention import Attention, LocalAttention
from core.nn.blocks import Block, FeedForward
from core.nn.layers import LayerNorm, drop_out
from core.nn.positions import Rotary, rotary_frequencies


class _Rope(Struct, kw_only=True):
    rope_theta: float | None = None
    rope_type: Literal["default"] = "default"


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    hidden_size: Size
    num_hidden_layers: Size
    num_attention_heads: Size
    intermediate_size: Size
    max_position_embeddings: Size = 8192
    hidden_activation: str = "gelu"
    norm_eps: float = 1e-5
    norm_bias: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    classifier_bias: bool = False
    attention_dropout: Share = 0.0
    embedding_dropout: Share = 0.0
    mlp_dropout: Share = 0.0
    classifier_dropout: Share = 0.0
    classifier_activation: str = "gelu"
    classifier_pooling: Literal["cls", "mean"] = "cls"
    local_attention: Size = 128  # the whole window
    global_attn_every_n_layers: Size = 3
    layer_types: list[Literal["full_attention", "sliding_attention"]] | None = None
    global_rope_theta: float = 160_000.0
    local_rope_theta: float | None = 10_000.0
    rope_parameters: dict[str, _Rope] | None = None  # the newer form of those two


class ModernBertEncoder(Encoder):
    def __init__(self, config: ModelConfig, given: _Settings) -> None:
        super().__init__(config)
        self.given, norm = given, partial(LayerNorm, config.width, given.norm_eps, bias=given.norm_bias)
        bases = {"full_attention": given.global_rope_theta, "sliding_attention": given.local_rope_theta}
        bases |= {
            kind: rope.rope_theta for kind, rope in (given.rope_parameters or {}).items() if rope.rope_theta
        }
        rotaries = {
            kind: Rotary(rotary_frequencies(base or given.global_rope_theta, config.head_width))
            for kind, base in bases.items()
        }
        kinds = given.layer_types or [
            "sliding_attention" if layer % given.global_attn_every_n_layers else "full_attention"
            for layer in range(config.blocks)
        ]
        function = activation(given.hidden_activation)
        blocks = [
            Block(
                self._attention(rotaries[kind], local=kind == "sliding_attention"),
                FeedForward(
                    config.width,
                    config.inner_width,
                    function,
                    gated=True,
                    bias=given.mlp_bias,
                    dropout=given.mlp_dropout,
                ),
                norm,
                norm_first=True,
                attention_dropout=given.attention_dropout,
            )
            for kind in kinds
        ]
        blocks[0].attention_norm = nn.Identity()  # its input has just been normalised
        self.embedding_norm, self.blocks, self.final_norm = norm(), nn.ModuleList(blocks), norm()

    def _attention(self, rotary: Rotary, *, local: bool) -> Attention:
        config, given = self.config, self.given
        attention = (LocalAttention if local else Attention)(
            config.width,
            config.heads,
            config.head_width,
            positions=rotary,
            bias=given.attention_bias,
            output_bias=given.attention_bias,
            dropout=given.attention_dropout,
        )
        if isinstance(attention, LocalAttention):
            attention.reach = given.local_attention // 2
        return attention

    def before_blocks(self, x: Tensor) -> Tensor:
        return drop_out(self.embedding_norm(x), self.given.embedding_dropout * self.training)

    def after_blocks(self, x: Tensor) -> Tensor:
        return self.final_norm.forward(x)


class ModernBert(Architecture):
    about = "Unlike BERT, it has rotary positions and a gated feed-forward, and most blocks look only nearby."
    prefix, body_pattern, output_key = "model.", r"layers\.|embeddings\.", "decoder.weight"
    aliases: ClassVar[Mapping[str, str]] = {"decoder.weight": "model.embeddings.tok_embeddings.weight"}

    def __init__(self, stored: Mapping[str, Any]) -> None:
        refuse_variants(stored, rope_scaling={}, decoder_bias=True, is_causal=False)
        self.given = given = read_settings(stored, _Settings)
        self.pooling = "mean" if given.classifier_pooling == "mean" else "first"
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.ENCODER,
            vocabulary=given.vocab_size,
            width=given.hidden_size,
            blocks=given.num_hidden_layers,
            heads=given.num_attention_heads,
            head_width=given.hidden_size // given.num_attention_heads,
            inner_width=given.intermediate_size,
            max_tokens=given.max_position_embeddings,
            gated=True,
            rate_factor=4.0,
        )

    def build_body(self) -> ModernBertEncoder:
        return ModernBertEncoder(self.config, self.given)

    def body_keys(self) -> list[Key]:
        given = self.given
        keys = [Key("model.embeddings.tok_embeddings.weight", ("tokens.weight",))]
        keys += layer_keys(
            {"embedding_norm": "embeddings.norm", "final_norm": "final_norm"},
            stored="model.",
            bias=given.norm_bias,
        )
        for index in range(self.config.blocks):
            ours, stored = f"blocks.{index}.", f"model.layers.{index}."
            norms = {"feed_forward_norm": "mlp_norm"} | ({"attention_norm": "attn_norm"} if index else {})
            keys += layer_keys(norms, ours, stored, bias=given.norm_bias)
            for name, layers, bias in (
                ("attn.Wqkv", ("attention.query", "attention.key", "attention.value"), given.attention_bias),
                ("attn.Wo", ("attention.output",), given.attention_bias),
                ("mlp.Wi", ("feed_forward.gate", "feed_forward.up"), given.mlp_bias),
                ("mlp.Wo", ("feed_forward.down",), given.mlp_bias),
            ):
                keys += joined_keys(stored + name, [ours + each for each in layers], bias=bias)
        return keys

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        """Each begins with the same layer, so a new one starts from that of the masked-word head."""
        given, function = self.given, activation(self.given.classifier_activation)
        norm = partial(LayerNorm, given.hidden_size, given.norm_eps, bias=given.norm_bias)
        first = layer_keys({"dense": "head.dense"}, bias=given.classifier_bias)
        first += layer_keys({"norm": "head.norm"}, bias=given.norm_bias)

        def scorer(reference: str, outputs: int | None = None) -> HeadLayout:
            return HeadLayout(
                lambda config: TwoLayerHead(
                    config.width,
                    outputs or len(config.labels),
                    function,
                    norm(),
                    given.classifier_dropout,
                    dense_bias=given.classifier_bias,
                ),
                first + layer_keys({"output": "classifier"}),
                f"ModernBertFor{reference}",
            )

        return {
            Head.VOCABULARY: HeadLayout(
                lambda config: MaskedWordHead(config, function, norm(), dense_bias=given.classifier_bias),
                [*first, Key("decoder.bias", ("bias",))],
                "ModernBertForMaskedLM",
            ),
            Head.CLASSIFIER: scorer("SequenceClassification"),
            Head.TAGGER: scorer("TokenClassification"),
            Head.SPAN: scorer("QuestionAnswering", 2),
        }
