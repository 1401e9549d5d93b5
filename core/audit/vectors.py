"""Unit sentence vectors for many texts. Each is computed once, and kept on disk."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch.nn import functional

from core.evaluation.metrics.embeddings import MULTILINGUAL_SENTENCE_MODEL, room_for_text, sentence_vectors
from core.jobs.events import Notice, Steps
from core.models.model import Model
from core.storage.vector_cache import cached_vectors
from core.text.unknown import describe_unreadable


def unit_vectors(model: Model, texts: Sequence[str], consequence: str) -> Steps[NDArray[np.float32]]:
    """A text that the model cannot read gets zeros, and a notice that ends in the `consequence`."""

    def compute(new: list[str]) -> Steps[NDArray[np.float32]]:
        encoded = yield from sentence_vectors(model, new)
        unit = functional.normalize(encoded.vectors, dim=1).numpy()
        unit[encoded.is_unreadable] = 0
        return unit

    name = f"{model.folder} {model.saved_at} {model.precision} {model.device.type}"
    vectors = yield from cached_vectors(name, texts, compute)
    if unreadable := list(dict.fromkeys(texts[at] for at in np.flatnonzero(~vectors.any(1)).tolist())):
        yield Notice(
            f"{describe_unreadable(model.name, unreadable, MULTILINGUAL_SENTENCE_MODEL)} {consequence}"
        )
    return vectors


def too_long(model: Model, texts: Sequence[str]) -> list[str]:
    """Those that the model would not read to their end."""
    room = room_for_text(model)
    # A token has at least one byte.
    candidates = [
        text for text in dict.fromkeys(texts) if 4 * len(text) > room < len(text.encode(errors="replace"))
    ]
    counts = map(len, model.tokenizer.ids_within(candidates, room))
    return [text for text, count in zip(candidates, counts, strict=True) if count > room]
