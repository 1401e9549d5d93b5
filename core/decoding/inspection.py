"""Takes one step apart, with the filters that generation itself uses."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.decoding import filters
from core.decoding.batch import open_batch
from core.decoding.own_settings import resolved
from core.decoding.prompts import EncodedPrompt, encode_prompt
from core.decoding.results import Filtered, Kept, NextToken, Stage, StepScores
from core.decoding.searches import start_search
from core.decoding.searches.base import penalised
from core.decoding.searches.beam import Beam
from core.decoding.strategies import MAX_NEW_TOKENS, SAMPLING, Prompt, Strategy
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, quietly
from core.models.model import Model
from core.text.backend.tokenizer import Tokenizer

_BANDS = (0, 1, 2, 3, 4, 5, 6, 10, 40, 100, 1000, 10_000)


def score_step(model: Model, prompt: Prompt, strategy: Strategy, written: tuple[int, ...]) -> Job:
    """The scores that a column had after `written`. They are worked out again, since no trace keeps them."""
    encoded = yield from encode_prompt(model, prompt, strategy)
    logits = open_batch(model, [encoded.ids], 1, len(written) + 1).prefill(written)[0]
    # A beam's penalties act on log-probabilities, and the others' on logits.
    after = penalised(
        model.normalised(logits) if strategy.method == "beam" else logits, written, strategy, encoded
    )
    order = logits.argsort(descending=True, stable=True)
    yield StepScores(logits.numpy(), after.numpy(), order.numpy(), _labels(model.tokenizer, len(logits)))


@lru_cache(maxsize=2)
def _labels(tokenizer: Tokenizer, count: int) -> tuple[str, ...]:
    return tuple(map(tokenizer.label, range(count)))


def _kept_by_beam(
    scores: Tensor, written: tuple[int, ...], strategy: Strategy, prompt: EncodedPrompt
) -> Tensor:
    """The tokens that one step of beam search keeps, starting from the text so far."""
    search = start_search(strategy, replace(prompt, max_new_tokens=MAX_NEW_TOKENS), 0)
    assert isinstance(search, Beam)
    search.start_after(written)
    kept = torch.zeros_like(scores, dtype=torch.bool)
    search.advance([scores], [scores])
    kept[[node.id for nodes in search.steps for node in nodes if node.fate != "pruned"]] = True
    return kept


def compare_step(
    model: Model, prompt: Prompt, strategies: Sequence[Strategy], written: tuple[int, ...] = ()
) -> Job:
    """One distribution, and what each strategy keeps of it. A beam is taken to start here."""
    if len({each.masks for each in strategies}) > 1:
        raise ClozelabError("The strategies share one distribution here, so give them the same masks.")
    encoded = yield from encode_prompt(model, prompt, Strategy(masks=strategies[0].masks))
    logits = open_batch(model, [encoded.ids], 1, len(written) + 1).prefill(written)[0]
    order, own = logits.argsort(descending=True, stable=True), logits.double().softmax(0)
    edges = [*(edge for edge in _BANDS if edge < len(logits)), len(logits)]

    def by_band(values: Tensor) -> tuple[Any, ...]:
        return tuple(np.add.reduceat(values[order].numpy(), edges[:-1]).tolist())

    rows, log_probabilities = [], model.normalised(logits)
    for given in strategies:
        strategy = resolved(given, model.config.decoding, model.name)
        ruled = (
            (yield from quietly(encode_prompt(model, prompt, strategy)))
            if strategy.own_rules or strategy.method == "beam"
            else encoded
        )
        draws: Tensor | None
        if strategy.method in SAMPLING:
            scores = filters.reshape(penalised(logits, written, strategy, ruled), strategy)
            kept, draws = scores.isfinite(), scores.double().softmax(0).nan_to_num()
        else:
            kept = (
                _kept_by_beam(log_probabilities, written, strategy, ruled)
                if strategy.method == "beam"
                else filters.keep_top_k(penalised(logits, written, strategy, ruled), strategy.rows).isfinite()
            )
            draws = kept.double() if kept.sum() <= 1 else None  # or else it weighs them
        chances = None if draws is None else by_band(draws)
        rows.append(Kept(given, int(kept.sum()), float(own[kept].sum()), by_band(kept.long()), chances))
    labels = tuple(model.tokenizer.label(int(order[edge])) for edge in edges[:-1])
    read = model.tokenizer.decode_with_specials(encoded.ids)
    yield NextToken(tuple(edges), labels, by_band(own), tuple(rows), read)


def apply_filters(step: StepScores, strategy: Strategy) -> Job:
    logits, after, order = map(torch.from_numpy, (step.logits, step.penalised, step.order))
    named = [("Model", logits), *filters.stages(after, strategy)]
    if not torch.allclose(after.log_softmax(0), logits.log_softmax(0), atol=1e-4):
        named.insert(1, ("Penalties", after))
    stages: list[Stage] = []
    for (name, scores), (_, before) in zip(named, [named[0], *named], strict=False):
        stages.append(_stage(name, scores[order], before[order]))
    yield Filtered(step, tuple(stages))


def _stage(name: str, scores: Tensor, before: Tensor) -> Stage:
    kept, probabilities = scores.isfinite(), scores.double().softmax(0)
    # Only penalties change the order.
    ranked = probabilities[kept]
    if (ranked[1:] > ranked[:-1]).any():
        ranked = ranked.sort(descending=True).values
    return Stage(
        name,
        probabilities.masked_fill(~kept, math.nan).numpy(),
        ranked.cumsum(0).numpy(),
        float(before.double().softmax(0)[~kept].sum()),
        float(torch.special.entr(ranked).sum()) / math.log(2),
    )
