"""The sizes of a new model, and its config.json."""

from dataclasses import dataclass
from typing import Annotated, Any

from core.jobs.errors import ClozelabError
from core.jobs.options import HasOptions, Option
from core.models.config import Kind


def _size(about: str, lowest: int, highest: int) -> Option:
    return Option(about, lowest, highest, default=None)  # by default, the named size's


@dataclass(frozen=True)
class Shape(HasOptions):
    blocks: Annotated[int, _size("How many Transformer blocks. T5 has this many in each half.", 1, 96)]
    width: Annotated[int, _size("The length of each token's vector.", 8, 8192)]
    heads: Annotated[int, _size("Attention heads in each block. They share the width equally.", 1, 128)]
    vocabulary: Annotated[
        int, _size("The most entries of a tokenizer that is trained on the corpus.", 300, 500_000)
    ]
    length: Annotated[int, _size("The most tokens in a passage. A new model can read no more.", 8, 2048)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise ClozelabError(f"A width of {self.width} cannot be shared equally by {self.heads} heads.")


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
