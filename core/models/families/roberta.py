"""RoBERTa, XLM-R and CamemBERT: BERT's encoder, with positions counted from after the padding id."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import torch
from msgspec import Struct

from core.models.architecture import HeadLayout, Key, activation, layer_keys
from core.models.config import Head
from core.models.families.bert import Bert
from core.models.heads import MaskedWordHead, PoolerHead, token_heads
from core.models.settings import read_settings


class _Settings(Struct):
    pad_token_id: int = 1


class Roberta(Bert):
    about = "It has BERT's layers, and was pre-trained for longer, with fresh masks and no sentence pairs."
    prefix = "roberta."
    output_key = "lm_head.decoder.weight"
    aliases: ClassVar[Mapping[str, str]] = {"lm_head.decoder.bias": "lm_head.bias"}
    reference = "Roberta"

    def __init__(self, stored: Mapping[str, Any]) -> None:
        super().__init__(stored)
        unused = read_settings(stored, _Settings).pad_token_id + 1
        self.config = replace(self.config, max_tokens=self.config.max_tokens - unused)

    @property
    def heads(self) -> Mapping[Head, HeadLayout]:
        dropout = self.head_dropout
        return {
            Head.VOCABULARY: HeadLayout(
                lambda config: MaskedWordHead(config, activation("gelu"), self.norm()),
                [
                    *layer_keys({"dense": "dense", "norm": "layer_norm"}, stored="lm_head."),
                    Key("lm_head.bias", ("bias",)),
                ],
                f"{self.reference}ForMaskedLM",
            ),
            Head.CLASSIFIER: HeadLayout(
                lambda config: PoolerHead(config, len(config.labels), torch.tanh, dropout, dropout),
                layer_keys({"dense": "dense", "output": "out_proj"}, stored="classifier."),
                f"{self.reference}ForSequenceClassification",
            ),
            **token_heads(self.reference, self.norm, self.dropout),
        }


class XlmRoberta(Roberta):
    reference = "XLMRoberta"


class Camembert(Roberta):
    reference = "Camembert"
