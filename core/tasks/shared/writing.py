"""Greedy answers to many prompts at once."""

from collections.abc import Sequence
from typing import NamedTuple

from core.data.files.table import indented
from core.decoding.lockstep import batches_of, lockstep
from core.decoding.prompts import EncodedPrompt
from core.decoding.searches import start_search
from core.decoding.searches.base import Search
from core.decoding.strategies import Strategy
from core.jobs.events import Progress, Steps
from core.models.config import Kind
from core.models.model import Model

_ROWS = 32


class Answer(NamedTuple):
    text: str
    cut: bool  # it had not ended by itself


def greedy_search(model: Model, prompt: Sequence[int], most: int) -> Search:
    config = model.config
    room = config.max_tokens - len(prompt) * (config.kind is Kind.DECODER)
    encoded = EncodedPrompt(model.tokenizer, tuple(prompt), min(most, room), end_ids=config.end_ids)
    return start_search(Strategy(), encoded, 0)


def answer_of(model: Model, search: Search) -> Answer:
    return Answer(indented(model.tokenizer.decode(search.best.ids)), search.best.ending == "token limit")


def write_all(model: Model, prompts: Sequence[Sequence[int]], most: int) -> Steps[list[Answer]]:
    searches, done = [greedy_search(model, prompt, most) for prompt in prompts], 0
    for batch in batches_of(searches, _ROWS):
        for _ in lockstep(model, [searches[index] for index in batch]):
            yield Progress("Writing", done, len(searches))
        done += len(batch)
    return [answer_of(model, search) for search in searches]
