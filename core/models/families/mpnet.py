"""MPNet: RoBERTa's encoder, with T5's bias on attention by distance besides its position embeddings."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

from core.models.architecture import Key
from core.models.families.bert import Bert, BertEncoder, BertSettings
from core.models.families.roberta import Roberta
from core.models.settings import (
    read_settings,
    refuse_variants,
)
from core.nn.attention import Attention
from core.nn.layers import Embedding
from core.nn.positions import RelativeBias

_BUCKETS, _MAX_DISTANCE = 32, 128


class MpNet(Roberta):
    about = "Unlike BERT, it also adds a learned bias to attention, by the distance between two tokens."
    prefix, reference = "mpnet.", "MPNet"
    block_names: ClassVar[Mapping[str, str]] = {
        **Bert.block_names,
        **{f"attention.{part}": f"attention.attn.{part[0]}" for part in ("query", "key", "value", "output")},
        "attention_norm": "attention.LayerNorm",
    }

    def read_settings(self, stored: Mapping[str, Any]) -> BertSettings:
        refuse_variants(stored, relative_attention_num_buckets=_BUCKETS, pad_token_id=1)
        return read_settings({**stored, "type_vocab_size": 0}, BertSettings)

    def build_body(self) -> BertEncoder:
        distances = Embedding(_BUCKETS, self.config.heads)
        bias = RelativeBias(distances, _MAX_DISTANCE, both_ways=True)
        bias.name = "Learned and relative"
        body = BertEncoder(self.config, self.given, self.build_blocks(partial(Attention, positions=bias)))
        body.distances = distances
        return body

    def body_keys(self) -> list[Key]:
        return [
            *super().body_keys(),
            Key("mpnet.encoder.relative_attention_bias.weight", ("distances.weight",)),
        ]
