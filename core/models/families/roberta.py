"""RoBERTa and XLM-R: BERT's encoder, with positions counted from after the padding id."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import Struct

from core.models.architecture import Architecture, HeadLayout, Key, layer_keys
from core.models.config import Head, ModelConfig
from core.models.families import bert
from core.models.heads import FirstTokenHead, MaskedWordHead, token_heads
from core.models.settings import (
    read_settings,
)


class _Settings(Struct):
    pad_token_id: int = 1


def _read_config(stored: Mapping[str, Any]) -> ModelConfig:
    config = bert.read_config(stored)
    first = read_settings(stored, _Settings).pad_token_id + 1
    return replace(config, first_position=first, max_tokens=config.max_tokens - first)


def _classifier(config: ModelConfig) -> FirstTokenHead:
    return FirstTokenHead(config.width, len(config.labels), "tanh", config.head_dropout, config.head_dropout)


def _architecture(reference: str) -> Architecture:
    return Architecture(
        _read_config,
        bert.Encoder,
        partial(bert.body_keys, prefix="roberta."),
        heads={
            Head.VOCABULARY: HeadLayout(
                lambda config: MaskedWordHead(config, "gelu"),
                [
                    *layer_keys({"dense": "dense", "norm": "layer_norm"}, stored="lm_head."),
                    Key("lm_head.bias", ("bias",)),
                ],
                f"{reference}ForMaskedLM",
            ),
            Head.CLASSIFIER: HeadLayout(
                _classifier,
                layer_keys({"dense": "dense", "output": "out_proj"}, stored="classifier."),
                f"{reference}ForSequenceClassification",
            ),
            **token_heads(reference),
        },
        prefix="roberta.",
        body_pattern=bert.BODY_PATTERN,
        output_key="lm_head.decoder.weight",
        aliases={"lm_head.decoder.bias": "lm_head.bias"},
    )


ROBERTA = _architecture("Roberta")
XLM_ROBERTA = _architecture("XLMRoberta")
