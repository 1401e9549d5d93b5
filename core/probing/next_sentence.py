"""Asks BERT's second pre-training head whether sentence B follows sentence A."""

from collections.abc import Sequence

import torch

from core.jobs.events import Job, Notice, Unavailable
from core.models.config import Head
from core.models.model import Model
from core.probing.passage import Passage
from core.probing.reading import filler_of
from core.probing.results import NextSentence


def next_sentence(model: Model, passage: Passage) -> Job:
    filler = yield from filler_of(model)
    template = model.tokenizer.template
    if Head.NEXT_SENTENCE not in model.heads:
        why = (
            "this checkpoint was saved without it"
            if Head.NEXT_SENTENCE in model.architecture.heads
            else "it was pre-trained without that task"
        )
        yield Unavailable(f"{model.name} has no next-sentence head: {why}. bert-base-uncased has one.")
        return
    cloze = filler.read(passage)
    ids, split = cloze.input_ids, cloze.second_start or 0
    first = ids[len(template.opening) : split - len(template.between)] if split else []
    second = ids[split : len(ids) - len(template.pair_closing)]
    if not first or not second:
        yield Unavailable(
            "This needs two sentences. Tick Pair, and write A on the first line and B on the second."
        )
        return
    room = model.config.max_tokens - template.overhead(pair=True)
    if len(first) + len(second) > room:
        first = first[-max(room // 2, room - len(second)) :]
        second = second[: room - len(first)]
        yield Notice(
            f"{model.name} reads {model.config.max_tokens:,} tokens, so it judges the last "
            f"{len(first):,} of A and the first {len(second):,} of B."
        )
    yield NextSentence(_is_next(model, first, second), _is_next(model, second, first))


@torch.inference_mode()
def _is_next(model: Model, first: Sequence[int], second: Sequence[int]) -> float:
    ids, segments = (model.pad([row])[0] for row in model.tokenizer.template.wrap(first, second))
    return float(model.head(Head.NEXT_SENTENCE)(model.body(ids, None, segments)[:, 0]).softmax(-1)[0, 0])
