"""DistilBERT: BERT's encoder with no segment embeddings, under other names."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from msgspec import Struct

from core.models.architecture import HeadLayout, Key, layer_keys
from core.models.config import Head
from core.models.families.bert import Bert, BertSettings
from core.models.heads import MaskedWordHead, PoolerHead, token_heads
from core.models.settings import Share, Size, read_settings


class _Settings(Struct, kw_only=True):
    vocab_size: Size
    dim: Size
    n_layers: Size
    n_heads: Size
    hidden_dim: Size
    max_position_embeddings: Size = 512
    activation: str = "gelu"
    dropout: Share = 0.1
    attention_dropout: Share = 0.1
    seq_classif_dropout: Share = 0.2


class DistilBert(Bert):
    about = "It is BERT with fewer blocks and no segment embeddings, trained to imitate BERT's predictions."
    prefix = "distilbert."
    output_key = "vocab_projector.weight"
    aliases: ClassVar[Mapping[str, str]] = {}
    block_prefix = "transformer.layer"
    block_names: ClassVar[Mapping[str, str]] = {
        "attention.query": "attention.q_lin",
        "attention.key": "attention.k_lin",
        "attention.value": "attention.v_lin",
        "attention.output": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "feed_forward.up": "ffn.lin1",
        "feed_forward.down": "ffn.lin2",
        "feed_forward_norm": "output_layer_norm",
    }
    drops_attention_output = False

    def read_settings(self, stored: Mapping[str, Any]) -> BertSettings:
        given = read_settings(stored, _Settings)
        return BertSettings(
            vocab_size=given.vocab_size,
            hidden_size=given.dim,
            num_hidden_layers=given.n_layers,
            num_attention_heads=given.n_heads,
            intermediate_size=given.hidden_dim,
            max_position_embeddings=given.max_position_embeddings,
            type_vocab_size=0,
            hidden_act=given.activation,
            hidden_dropout_prob=given.dropout,
            attention_probs_dropout_prob=given.attention_dropout,
            classifier_dropout=given.seq_classif_dropout,
        )

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        return {
            Head.VOCABULARY: HeadLayout(
                lambda config: MaskedWordHead(config, self.activation, self.norm()),
                [
                    *layer_keys({"dense": "vocab_transform", "norm": "vocab_layer_norm"}),
                    Key("vocab_projector.bias", ("bias",)),
                ],
                "DistilBertForMaskedLM",
            ),
            Head.CLASSIFIER: HeadLayout(
                lambda config: PoolerHead(config, len(config.labels), torch.relu, self.head_dropout),
                layer_keys({"dense": "pre_classifier", "output": "classifier"}),
                "DistilBertForSequenceClassification",
            ),
            **token_heads("DistilBert", self.norm, self.dropout, span_dropout=0.1),
        }
