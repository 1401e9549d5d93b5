"""Takes one step apart, with the filters that generation itself uses."""

import math

import torch
from torch import Tensor

from core.decoding import filters
from core.decoding.batch import open_batch
from core.decoding.prompts import encode_prompt
from core.decoding.results import Filtered, Stage, StepScores
from core.decoding.searches import penalised
from core.decoding.strategies import Prompt, Strategy
from core.jobs.events import Job
from core.models.model import Model


def score_step(model: Model, prompt: Prompt, strategy: Strategy, written: tuple[int, ...]) -> Job:
    """The scores that a column had after `written`. They are worked out again, since no trace keeps them."""
    encoded = yield from encode_prompt(model, prompt, strategy)
    logits = open_batch(model, [encoded.ids], 1, len(written) + 1).prefill(written)[0]
    log_probabilities = model.normalised(logits)
    # A beam's penalties act on log-probabilities, and the others' on logits.
    after = penalised(log_probabilities if strategy.method == "beam" else logits, written, strategy, encoded)
    order = logits.argsort(descending=True, stable=True)
    yield StepScores(logits.numpy(), after.numpy(), order.numpy(), model.tokenizer.label)


def apply_filters(step: StepScores, strategy: Strategy) -> Job:
    logits, after, order = map(torch.from_numpy, (step.logits, step.penalised, step.order))
    named = [("Model", logits), ("Penalties", after), *filters.stages(after, strategy)]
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
