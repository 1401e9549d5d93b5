"""Induction heads: having read A B … A, they look at B, which is what will probably come next."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from core.models.config import Kind
from core.models.model import Model
from core.nn.hooks import Recorder, Site, StackName

_LENGTH = 30
_KNOWN: WeakKeyDictionary[nn.Module, dict[StackName, Tensor]] = WeakKeyDictionary()  # by the body


def repeated_tokens(model: Model) -> list[int]:
    """Random tokens, twice. No knowledge of the language helps with them. They are always the same."""
    ordinary = [each for each in model.tokenizer.ordinary_ids if each < model.config.vocabulary]
    length = max(1, min(_LENGTH, len(ordinary), model.config.max_tokens // 2 - 2))
    drawn: list[int] = np.random.default_rng(0).choice(ordinary, length, replace=False).tolist()
    return drawn * 2


@torch.inference_mode()
def induction_scores(model: Model) -> dict[StackName, Tensor]:
    """[layers, heads]: the mean weight from a repeated token to the one after its first occurrence."""
    if model.body not in _KNOWN:
        tokens, template, start = repeated_tokens(model), model.tokenizer.template, model.document_start
        opening = template.opening or (
            (start,) if model.config.kind is Kind.DECODER and start is not None else ()
        )
        written = (model.config.start_id or 0, *tokens) if model.config.kind is Kind.ENCODER_DECODER else ()
        recorder = Recorder(Site.WEIGHTS)
        model.hooked(recorder).hidden_states([(*opening, *tokens, *template.closing)], decoder_ids=[written])
        length, scores = len(tokens) // 2, {}
        for stack in model.body.stacks:
            first = 1 if written and stack == "decoder" else len(opening)
            weights = torch.cat(recorder[stack, Site.WEIGHTS]).cpu()
            repeats = weights[:, :, first + length : first + 2 * length, first + 1 : first + 1 + length]
            scores[stack] = repeats.diagonal(0, 2, 3).mean(2)
        _KNOWN[model.body] = scores
    return _KNOWN[model.body]
