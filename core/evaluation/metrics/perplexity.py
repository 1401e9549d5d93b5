"""Perplexity under a causal model, with a sliding window for a text longer than its context."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.evaluation.comparison import Comparison
from core.evaluation.metrics.definitions import METRICS, Judges, Measure, Measured, Values, ratio
from core.jobs.events import Job, Notice, Progress
from core.jobs.wording import counted
from core.models.config import Head, Kind
from core.models.likelihood import log_likelihood
from core.models.shared import shared_model


class _Window(NamedTuple):
    text: int
    ids: Sequence[int]
    first_scored: int


def _windows(text: int, ids: Sequence[int], first_scored: int, context: int) -> Iterator[_Window]:
    """Each token is scored once. After the first window, it has at least half the context before it."""
    while first_scored < len(ids):
        start = 0 if first_scored < context else first_scored - context // 2
        yield _Window(text, ids[start : start + context], first_scored - start)
        first_scored = start + context


def _exp_of_mean(sums: Values) -> Values:
    return np.exp(ratio(sums))


def measure_perplexity(comparison: Comparison, judges: Judges) -> Job:
    model = yield from shared_model(judges.perplexity, judges.compute)
    model.require("Perplexity", Kind.DECODER)
    model.head(Head.VOCABULARY)
    context, start_id = model.config.max_tokens, model.config.start_id
    windows, empty, long = list[_Window](), 0, 0
    texts = [
        (item, text)
        for own in comparison.outputs.values()
        for item, text in zip(comparison.items, own, strict=True)
    ]
    for number, (item, text) in enumerate(texts):
        if number % 500 == 0:
            yield Progress("Perplexity")
        if text is None:
            continue
        prompt = item.input if judges.given_input else ""
        joined = " " * (text[:1].isalnum() and not prompt[-1].isspace()) + text if prompt else text.strip()
        before = ([] if start_id is None else [start_id]) + model.tokenizer.ids(prompt)
        ids = before + (model.tokenizer.ids(joined) if text.strip() else [])
        own = list(_windows(number, ids, max(1, len(before)), context))
        windows += own
        empty, long = empty + (not own), long + (len(ids) > context)
    scored = yield from log_likelihood(
        model,
        [each.ids[: each.first_scored] for each in windows],
        [each.ids[each.first_scored :] for each in windows],
        "Perplexity",
    )
    statistics = np.zeros((len(texts), 2))
    for window, scores in zip(windows, scored, strict=True):
        statistics[window.text] += -sum(scores), len(scores)
    statistics[statistics[:, 1] == 0] = np.nan
    if empty:
        yield Notice(f"Perplexity leaves out {counted(empty, 'output')} with no token to score.")
    if long:
        yield Notice(
            f"Perplexity slides a window of {context:,} tokens over {counted(long, 'long text')}.", False
        )
    parts = zip(comparison.outputs, np.split(statistics, len(comparison.outputs)), strict=True)
    yield Measured(
        METRICS["perplexity"],
        {system: Measure.of(part, _exp_of_mean) for system, part in parts},
        f"Under {model.name}, over all tokens" + (", given the input" if judges.given_input else ""),
    )
