"""The sizes of a new model, and its config.json."""

from dataclasses import dataclass
from typing import Any

from core.jobs.errors import ClozelabError, check_range
from core.models.config import Kind


@dataclass(frozen=True)
class Shape:
    blocks: int  # an encoder-decoder has as many in each half
    width: int
    heads: int
    vocabulary: int  # of a tokenizer that is trained for it
    length: int

    def __post_init__(self) -> None:
        for name, (lowest, highest) in SHAPE_RANGES.items():
            check_range(name, getattr(self, name), lowest, highest)
        if self.width % self.heads:
            raise ClozelabError(f"A width of {self.width} cannot be shared equally by {self.heads} heads.")


SHAPE_RANGES = {
    "blocks": (1, 96),
    "width": (8, 8192),
    "heads": (1, 128),
    "vocabulary": (300, 500_000),
    "length": (8, 2048),
}
SIZES = {
    "tiny": Shape(2, 128, 4, 4096, 64),
    "mini": Shape(4, 256, 4, 8192, 128),
    "small": Shape(4, 512, 8, 16_384, 128),
    "medium": Shape(8, 512, 8, 16_384, 256),
    "base": Shape(12, 768, 12, 30_522, 512),
    "large": Shape(24, 1024, 16, 30_522, 512),
}


def stored_config(
    kind: Kind, shape: Shape, entries: int, dropout: float, pad_id: int | None = 0, end_id: int | None = 1
) -> dict[str, Any]:
    """BERT, GPT-2 or T5, under the names that `transformers` reads."""
    if kind is Kind.ENCODER:
        return {
            "model_type": "bert",
            "vocab_size": entries,
            "hidden_size": shape.width,
            "num_hidden_layers": shape.blocks,
            "num_attention_heads": shape.heads,
            "intermediate_size": 4 * shape.width,
            "max_position_embeddings": shape.length,
            "hidden_dropout_prob": dropout,
            "attention_probs_dropout_prob": dropout,
            "pad_token_id": pad_id,
        }
    if kind is Kind.DECODER:
        return {
            "model_type": "gpt2",
            "vocab_size": entries,
            "n_embd": shape.width,
            "n_layer": shape.blocks,
            "n_head": shape.heads,
            "n_positions": shape.length,
            **dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout),
            **dict.fromkeys(("bos_token_id", "eos_token_id"), end_id),
        }
    return {
        "model_type": "t5",
        "vocab_size": entries,
        "d_model": shape.width,
        "d_kv": shape.width // shape.heads,
        "d_ff": 4 * shape.width,
        "num_layers": shape.blocks,
        "num_heads": shape.heads,
        "dropout_rate": dropout,
        "eos_token_id": end_id,
        **dict.fromkeys(("pad_token_id", "decoder_start_token_id"), pad_id),
    }
