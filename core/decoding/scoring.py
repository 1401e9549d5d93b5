"""Finds how probable a model thinks each token of a continuation that someone else wrote."""

from core.decoding.generate import Writer
from core.decoding.prompts import encode_prompt
from core.decoding.results import Scored
from core.decoding.searches.base import Hypothesis
from core.decoding.strategies import Prompt, Strategy
from core.jobs.events import Job, Notice, Unavailable
from core.models.config import Kind
from core.models.likelihood import log_likelihood
from core.models.model import Model
from core.text.spelling import Scheme


def score_text(model: Model, prompt: Prompt, strategy: Strategy, text: str) -> Job:
    encoded = yield from encode_prompt(model, prompt, strategy)
    if model.config.kind is Kind.ENCODER:
        yield Unavailable(f"{model.name} is an encoder, so it gives no left-to-right probabilities.")
        return
    # The other schemes put a space before every text themselves.
    if encoded.continues and model.tokenizer.scheme is Scheme.BYTE_LEVEL and not prompt.text[-1].isspace():
        text = " " * text[:1].isalnum() + text
    ids = model.tokenizer.for_output.ids(text)
    if model.config.kind is Kind.ENCODER_DECODER:
        ids = [*model.tokenizer.template.opening, *ids]  # BART writes <s> first
    room = model.config.max_tokens - (len(encoded.ids) if model.config.kind is Kind.DECODER else 0)
    if len(ids) > room:
        yield Notice(
            f"Only the first {room:,} of the continuation's {len(ids):,} tokens fit, and are scored."
        )
        ids = ids[:room]
    (scores,) = yield from log_likelihood(model, [encoded.ids], [ids])
    yield Scored(model.name, Writer(encoded).continuation(Hypothesis(tuple(ids), tuple(scores))))
