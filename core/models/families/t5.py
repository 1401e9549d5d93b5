"""T5, FLAN-T5 and mT5: an encoder reads the input both ways, and a decoder writes the output."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, layer_keys
from core.models.bodies import Body, Encoder, EncoderDecoder
from core.models.config import Head, Kind, ModelConfig
from core.models.heads import VocabularyHead
from core.models.settings import Share, Size, TokenId, TokenIds, read_settings, token_ids
from core.nn.attention import Attention, CrossAttention
from core.nn.blocks import Block, FeedForward, Stack
from core.nn.layers import Embedding, RmsNorm, drop_out
from core.nn.positions import RelativeBias

# Relative positions set no limit of their own; this one bounds attention's memory.
_MAX_TOKENS = 2048


class _Settings(Struct, kw_only=True):
    architectures: list[str] | None = None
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


class T5Stack(Stack):
    """The encoder or the decoder. Position enters as a learned bias on attention, which all blocks share."""

    def build(self, config: ModelConfig, given: _Settings, *, decoder: bool) -> Self:
        self.dropout = dropout = given.dropout_rate
        self.distances = Embedding(given.relative_attention_num_buckets, config.heads)
        self.bias = RelativeBias(self.distances, given.relative_attention_max_distance, both_ways=not decoder)
        sizes = (config.width, config.heads, config.head_width)
        norm = partial(RmsNorm, config.width, given.layer_norm_epsilon)
        plain: dict[str, Any] = {"bias": False, "output_bias": False, "scaled": False, "dropout": dropout}
        named = "gelu_new" if given.feed_forward_proj == "gated-gelu" else given.feed_forward_proj
        function = activation(given.dense_act_fn or named.removeprefix("gated-"))
        self.blocks = nn.ModuleList(
            Block(
                Attention(*sizes, positions=self.bias, **plain),
                FeedForward(
                    config.width,
                    config.inner_width,
                    function,
                    gated=config.gated,
                    bias=False,
                    dropout=dropout,
                ),
                norm,
                norm_first=True,
                cross_attention=CrossAttention(*sizes, **plain) if decoder else None,
                dropout=dropout,
                attention_dropout=dropout,
            )
            for _ in range(config.decoder_blocks if decoder else config.blocks)
        )
        self.final_norm = norm()
        return self

    def before_blocks(self, x: Tensor) -> Tensor:
        return drop_out(x, self.dropout * self.training)

    def after_blocks(self, x: Tensor) -> Tensor:
        return drop_out(self.final_norm(x), self.dropout * self.training)


class T5Body(EncoderDecoder):
    encoder: T5Stack
    decoder: T5Stack

    def __init__(self, config: ModelConfig, given: _Settings) -> None:
        super().__init__(config)
        self.encoder = T5Stack().build(config, given, decoder=False)
        self.decoder = T5Stack().build(config, given, decoder=True)


class T5Encoder(T5Stack, Encoder):
    """The encoder alone, as Sentence-T5 and GTR keep it."""


class T5(Architecture):
    about = (
        "It joins an encoder like BERT to a decoder like GPT-2, and learns position as a bias on attention."
    )
    reference = "T5"
    # Early checkpoints hold a position bias for cross-attention that was never used.
    body_pattern = r"(en|de)coder\.block\.(?!.*EncDecAttention\.relative)"
    aliases: ClassVar[Mapping[str, str]] = {"encoder.embed_tokens.weight": "shared.weight"}

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.given = given = read_settings(stored, _Settings)
        gated, start_id = given.is_gated_act, given.decoder_start_token_id
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.ENCODER_DECODER,
            vocabulary=given.vocab_size,
            width=given.d_model,
            blocks=given.num_layers,
            decoder_blocks=given.num_decoder_layers or given.num_layers,
            heads=given.num_heads,
            head_width=given.d_kv,
            inner_width=given.d_ff,
            max_tokens=_MAX_TOKENS,
            gated=given.feed_forward_proj.startswith("gated-") if gated is None else gated,
            start_id=given.pad_token_id if start_id is None else start_id,
            end_ids=token_ids(given.eos_token_id),
        )
        if f"{self.reference}EncoderModel" in (given.architectures or ()):
            self.config = replace(self.config, kind=Kind.ENCODER, decoder_blocks=0, start_id=None)
            self.about = "It is T5's encoder alone, which learns position as a bias on attention."

    def build_body(self) -> Body:
        if self.config.kind is Kind.ENCODER:
            return T5Encoder(self.config).build(self.config, self.given, decoder=False)
        return T5Body(self.config, self.given)

    def body_keys(self) -> list[Key]:
        keys = [Key("shared.weight", ("tokens.weight",))]
        once = {
            "distances": "block.0.layer.0.SelfAttention.relative_attention_bias",
            "final_norm": "final_layer_norm",
        }
        for stack, blocks in (("encoder", self.config.blocks), ("decoder", self.config.decoder_blocks)):
            ours = "" if self.config.kind is Kind.ENCODER else f"{stack}."
            keys += layer_keys(once, ours, f"{stack}.", bias=False) if blocks else []
            names = self._block_names(decoder=stack == "decoder")
            for index in range(blocks):
                keys += layer_keys(
                    names, f"{ours}blocks.{index}.", f"{stack}.block.{index}.layer.", bias=False
                )
        return keys

    def _block_names(self, *, decoder: bool) -> dict[str, str]:
        attentions = {"attention": "SelfAttention"} | (
            {"cross_attention": "EncDecAttention"} if decoder else {}
        )
        names = {}
        for index, (ours, stored) in enumerate(attentions.items()):
            names[f"{ours}_norm"] = f"{index}.layer_norm"
            for part in ("query", "key", "value", "output"):
                names[f"{ours}.{part}"] = f"{index}.{stored}.{part[0]}"
        last = len(attentions)
        matrices = ({"gate": "wi_0", "up": "wi_1"} if self.config.gated else {"up": "wi"}) | {"down": "wo"}
        names |= {
            f"feed_forward.{ours}": f"{last}.DenseReluDense.{stored}" for ours, stored in matrices.items()
        }
        return names | {"feed_forward_norm": f"{last}.layer_norm"}

    def untrained(self, head: Head) -> str | None:
        return "it is T5's encoder alone, for sentence vectors" if self.config.kind is Kind.ENCODER else None

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        if self.config.kind is Kind.ENCODER:
            return {}
        # The first T5 rescales before its tied head; T5 1.1 and FLAN-T5 do not.
        scaled = self.given.scale_decoder_outputs
        scaled = self.given.tie_word_embeddings is not False if scaled is None else scaled
        head = partial(VocabularyHead, scale=self.config.width**-0.5 if scaled else 1.0)
        return {Head.VOCABULARY: HeadLayout(head, [], f"{self.reference}ForConditionalGeneration")}


class MultilingualT5(T5):
    reference = "MT5"

    def __init__(self, stored: Mapping[str, Any]) -> None:
        super().__init__({"feed_forward_proj": "gated-gelu", **stored, "scale_decoder_outputs": False})
        self.config = replace(self.config, stored=stored)
