"""Small random models and small files for the doctor's jobs, so that it needs no network."""

from pathlib import Path
from typing import Any

import torch

from core.models.architecture import architecture_of
from core.models.checkpoints import save_checkpoint
from core.models.config import Head, Kind
from core.models.model import Model
from core.models.new.shapes import Shape, stored_config
from core.nn.layers import initialise
from core.text.backend.roles import special_id
from core.text.corpus_cache import NewTokenizer
from resources import resource_path

_SHAPE = Shape(
    2, 256, 4, 600, 128
)  # wide enough for its layers to be packed, and for each processor's own products
_SIZES = {"hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 512}
_TIED = {"tie_word_embeddings": True}
# Between them they have every kind of attention, position and norm.
_MODELS: dict[str, tuple[Kind, dict[str, Any]]] = {
    "bert": (Kind.ENCODER, {}),
    "modernbert": (Kind.ENCODER, {**_SIZES, "model_type": "modernbert", "local_attention": 8}),
    "gpt2": (Kind.DECODER, {}),
    "llama": (Kind.DECODER, {**_SIZES, "model_type": "llama", "num_key_value_heads": 2}),
    "t5": (Kind.ENCODER_DECODER, {}),
}


class Samples:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        lines = resource_path("samples/topics.tsv").read_text(encoding="utf-8").splitlines()[1:]
        self._rows = [line.split("\t") for line in lines]
        self.texts = [text for text, _ in self._rows]

    def model(self, family: str) -> str:
        folder, (kind, own) = self.folder / family, _MODELS[family]
        if not folder.exists():
            tokenizer = NewTokenizer(_SHAPE.vocabulary, kind.value).train(self.texts)
            ids = (special_id(tokenizer, role) for role in ("pad", "eos"))
            config = architecture_of(
                stored_config(kind, _SHAPE, tokenizer.size, 0.0, *ids) | own | _TIED
            ).config
            heads = [Head.VOCABULARY, *[Head.NEXT_SENTENCE] * (family == "bert")]
            model = Model(family, config, tokenizer, heads)
            initialise(model, torch.Generator().manual_seed(0), 0.04)
            folder.mkdir()
            save_checkpoint(model, folder)
        return str(folder)

    def file(self, task: str) -> Path:
        rows = [(" ".join(text.split()[:8]), label) for text, label in self._rows[::12]]
        if task == "tagging":
            lines = ["".join(f"{word}\t{word.istitle()}\n" for word in text.split()) for text, _ in rows]
        elif task in ("classification", "seq2seq"):
            lines = ["text\tlabel", *map("\t".join, rows)]
        else:
            lines = self.texts[::4]
        path = self.folder / f"{task}.txt"
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path
