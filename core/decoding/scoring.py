"""The job that finds how probable a model thinks each token of a given continuation."""

import torch
from torch import Tensor

from core.decoding.generate import Writer
from core.decoding.prompts import Opening, open_prompt
from core.decoding.requests import Scored, ScoreRequest
from core.decoding.searches import Hypothesis
from core.jobs.events import Job, Notice, Progress, Unavailable
from core.models.config import Kind
from core.models.families.t5 import EncoderDecoder
from core.models.model import Model
from core.text.spelling import Scheme

_CHUNK = 128  # positions whose scores are held at once


def score_text(request: ScoreRequest) -> Job:
    column, text = request.column, request.text
    model, opening = yield from open_prompt(column, column.strategies[0])
    if model.config.kind is Kind.ENCODER:
        yield Unavailable(f"{model.name} is an encoder, so it gives no left-to-right probabilities.")
        return
    # The other schemes put a space before every text themselves.
    if opening.continues and model.tokenizer.scheme is Scheme.BYTE_LEVEL and not column.prompt[-1].isspace():
        text = " " * text[:1].isalnum() + text
    ids = model.tokenizer.ids(text)
    room = model.config.max_tokens - (len(opening.ids) if model.config.kind is Kind.DECODER else 0)
    if len(ids) > room:
        yield Notice(
            f"Only the first {room:,} of the continuation's {len(ids):,} tokens fit, and are scored."
        )
        ids = ids[:room]
    hidden, scores = _states(model, opening, ids), list[float]()
    for start in range(0, len(ids), _CHUNK):
        rows = model.log_probabilities(hidden[start : start + _CHUNK])
        scores += rows[range(len(rows)), ids[start : start + _CHUNK]].tolist()
        yield Progress("Scoring", len(scores), len(ids))
    yield Scored(model.name, Writer(opening).continuation(Hypothesis(tuple(ids), tuple(scores))))


@torch.inference_mode()
def _states(model: Model, opening: Opening, ids: list[int]) -> Tensor:
    """The hidden state that predicts each of `ids`."""
    if isinstance(model.body, EncoderDecoder):
        memory = model.body.encode(model.pad([opening.ids])[0])
        return model.body.decode(model.pad([[*opening.seen, *ids[:-1]]])[0], memory)[0]
    hidden: Tensor = model.body(model.pad([[*opening.ids, *ids[:-1]]])[0])
    return hidden[0, len(opening.ids) - 1 :]
