"""BART and Marian: the first Transformer's encoder and decoder, which normalise after each layer."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from msgspec import Struct
from torch import Tensor, nn

from core.models.architecture import Architecture, HeadLayout, Key, activation, layer_keys
from core.models.bodies import EncoderDecoder
from core.models.config import Head, Kind, ModelConfig
from core.models.heads import LinearHead, PoolerHead, VocabularyHead
from core.models.settings import Share, Size, TokenId, TokenIds, read_settings, refuse_variants, token_ids
from core.nn.attention import Attention, CrossAttention
from core.nn.blocks import Block, FeedForward, Stack
from core.nn.layers import Embedding, LayerNorm, blank, drop_out
from core.nn.positions import Positions, rotary_frequencies


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    d_model: Size
    encoder_layers: Size
    decoder_layers: Size
    encoder_attention_heads: Size
    encoder_ffn_dim: Size
    decoder_ffn_dim: Size
    max_position_embeddings: Size = 1024
    activation_function: str = "gelu"
    dropout: Share = 0.1
    attention_dropout: Share = 0.0
    activation_dropout: Share = 0.0
    classifier_dropout: Share = 0.0
    scale_embedding: bool = False
    decoder_start_token_id: TokenId = 2
    eos_token_id: TokenIds = 2


class _MarianSettings(_Settings, kw_only=True):
    decoder_start_token_id: TokenId = 58_100
    eos_token_id: TokenIds = 0


class Sinusoids(nn.Module):
    """Marian's sinusoidal position embeddings: sines in the first half, and cosines in the second."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.frequencies: Tensor
        self.register_buffer("frequencies", rotary_frequencies(10_000, width), persistent=False)

    def forward(self, positions: Tensor) -> Tensor:
        angles = positions[..., None] * self.frequencies
        return torch.cat([angles.sin(), angles.cos()], -1)


class BartStack(Stack):
    def __init__(self, config: ModelConfig, given: _Settings, *, decoder: bool, learned: bool) -> None:
        """`learned` positions skip two rows of their table, and are followed by a norm."""
        super().__init__()
        width, norm = config.width, partial(LayerNorm, config.width, 1e-5)
        self.first_position, self.dropout = 2 * learned, given.dropout
        self.positions = Embedding(config.max_tokens + 2, width) if learned else Sinusoids(width)
        self.embedding_norm = norm() if learned else nn.Identity()
        sizes, order = (width, config.heads, config.head_width), Positions()
        order.name = "Learned" if learned else "Sinusoidal"
        inner_width = given.decoder_ffn_dim if decoder else given.encoder_ffn_dim
        self.blocks = nn.ModuleList(
            Block(
                Attention(*sizes, positions=order, dropout=given.attention_dropout),
                FeedForward(
                    width,
                    inner_width,
                    activation(given.activation_function),
                    dropout=given.activation_dropout,
                ),
                norm,
                norm_first=False,
                cross_attention=CrossAttention(*sizes, dropout=given.attention_dropout) if decoder else None,
                dropout=given.dropout,
                attention_dropout=given.dropout,
            )
            for _ in range(config.decoder_blocks if decoder else config.blocks)
        )

    def position_vectors(self, positions: Tensor) -> Tensor:
        vectors: Tensor = self.positions(positions + self.first_position)
        return vectors

    def before_blocks(self, x: Tensor) -> Tensor:
        return drop_out(self.embedding_norm(x), self.dropout * self.training)


class BartBody(EncoderDecoder):
    encoder: BartStack
    decoder: BartStack

    def __init__(self, config: ModelConfig, given: _Settings, *, learned: bool) -> None:
        super().__init__(config)
        self.scale: float = config.width**0.5 if given.scale_embedding else 1.0
        self.encoder = BartStack(config, given, decoder=False, learned=learned)
        self.decoder = BartStack(config, given, decoder=True, learned=learned)

    def input_parts(
        self, ids: Tensor, segments: Tensor | None = None, positions: Tensor | None = None
    ) -> dict[str, Tensor]:
        places = torch.arange(ids.shape[1], device=ids.device)[None]
        return {"token": self.tokens(ids) * self.scale, "position": self.encoder.position_vectors(places)}

    def embed_output(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.tokens.forward(ids) * self.scale + self.decoder.position_vectors(positions)


class BiasedVocabularyHead(VocabularyHead):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.bias = blank(1, config.vocabulary)

    def forward(self, hidden: Tensor, embeddings: Tensor) -> Tensor:
        return super().forward(hidden, embeddings) + self.bias[0].detach()  # it is never trained


class Bart(Architecture):
    about = (
        "It joins an encoder like BERT to a decoder like GPT-2, and was pre-trained to mend a corrupted text."
    )
    prefix, body_pattern = "model.", r"(en|de)coder\.layer"
    aliases: ClassVar[Mapping[str, str]] = {
        f"model.{stack}.embed_tokens.weight": "model.shared.weight" for stack in ("encoder", "decoder")
    }
    settings, learns_positions = _Settings, True

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self.given = given = read_settings(stored, self.settings)
        refuse_variants(
            stored, decoder_attention_heads=given.encoder_attention_heads, is_encoder_decoder=True
        )
        refuse_variants(stored, share_encoder_decoder_embeddings=True, decoder_vocab_size=given.vocab_size)
        self.config = ModelConfig(
            stored=stored,
            kind=Kind.ENCODER_DECODER,
            vocabulary=given.vocab_size,
            width=given.d_model,
            blocks=given.encoder_layers,
            decoder_blocks=given.decoder_layers,
            heads=given.encoder_attention_heads,
            head_width=given.d_model // given.encoder_attention_heads,
            inner_width=given.encoder_ffn_dim,
            max_tokens=given.max_position_embeddings,
            start_id=given.decoder_start_token_id,
            end_ids=token_ids(given.eos_token_id),
        )

    def build_body(self) -> BartBody:
        return BartBody(self.config, self.given, learned=self.learns_positions)

    def body_keys(self) -> list[Key]:
        keys = [Key("model.shared.weight", ("tokens.weight",))]
        names = {
            "feed_forward.up": "fc1",
            "feed_forward.down": "fc2",
            "feed_forward_norm": "final_layer_norm",
        }
        for stack, blocks, ours, stored in (
            ("encoder", self.config.blocks, "attention", "self_attn"),
            ("decoder", self.config.decoder_blocks, "cross_attention", "encoder_attn"),  # it has both
        ):
            parts = {"query": "q", "key": "k", "value": "v", "output": "out"}
            names |= {f"{ours}.{part}": f"{stored}.{short}_proj" for part, short in parts.items()}
            names[f"{ours}_norm"] = f"{stored}_layer_norm"
            for index in range(blocks):
                keys += layer_keys(names, f"{stack}.blocks.{index}.", f"model.{stack}.layers.{index}.")
            if self.learns_positions:
                keys += layer_keys(
                    {"positions": "embed_positions"}, f"{stack}.", f"model.{stack}.", bias=False
                )
                keys += layer_keys({"embedding_norm": "layernorm_embedding"}, f"{stack}.", f"model.{stack}.")
        return keys

    def implied_tensors(self) -> dict[str, Tensor]:
        return {"final_logits_bias": torch.zeros(1, self.config.vocabulary)}

    def untrained(self, head: Head) -> str | None:
        classes = self.config.stored.get("architectures") or [""]
        is_tuned = str(classes[0]).endswith(("Classification", "QuestionAnswering"))
        return (
            "it was tuned to read a text, and no longer writes one"
            if is_tuned and head is Head.VOCABULARY
            else None
        )

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        dropout = self.given.classifier_dropout
        return {
            Head.VOCABULARY: HeadLayout(
                BiasedVocabularyHead, [Key("final_logits_bias", ("bias",))], "BartForConditionalGeneration"
            ),
            Head.CLASSIFIER: HeadLayout(
                lambda config: PoolerHead(config, len(config.labels), torch.tanh, dropout, dropout),
                layer_keys({"dense": "dense", "output": "out_proj"}, stored="classification_head."),
                "BartForSequenceClassification",
            ),
            Head.SPAN: HeadLayout(
                lambda config: LinearHead(config.width, 2),
                layer_keys({"output": "qa_outputs"}),
                "BartForQuestionAnswering",
            ),
        }


class Marian(Bart):
    about = "It joins an encoder like BERT to a decoder like GPT-2, with fixed waves for positions."
    settings, learns_positions = _MarianSettings, False

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        return {Head.VOCABULARY: replace(super().heads[Head.VOCABULARY], reference_class="MarianMTModel")}
