"""Perplexity under a decoder, with a sliding window for a long text; under an encoder, pseudo-perplexity."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from core.evaluation.comparison import Comparison
from core.evaluation.metrics.definitions import METRICS, Judges, Measure, Measured, Total, Values
from core.jobs.events import Job, Notice, Progress
from core.jobs.wording import counted
from core.models.config import Head, Kind
from core.models.likelihood import log_likelihood
from core.models.model import Model
from core.models.scoring import score_tokens
from core.models.shared import shared_model
from core.probing.sets.sentences import SentenceSites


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


class ExpOfMean(Total):
    def __call__(self, sums: Values) -> Values:
        return np.exp(super().__call__(sums))


def _measure_pseudo_perplexity(model: Model, comparison: Comparison, judges: Judges) -> Job:
    """Each token is masked in turn, as on Probe."""
    sites = SentenceSites(model, "word-l2r")
    texts = [text for own in comparison.outputs.values() for text in own]
    statistics, left_out = np.full((len(texts), 2), np.nan), 0
    for number, text in enumerate(texts):
        ids = model.tokenizer.ids((text or "").strip())
        if text is None or not 0 < len(ids) <= sites.room:
            left_out += text is not None
            continue
        progress = Progress("Pseudo-perplexity", number, len(texts))
        scores = yield from score_tokens(model, list(sites.ask(text.strip(), ids)), ids, progress)
        statistics[number] = -sum(scores), len(ids)
    yield Notice(
        f"{model.name} is an encoder, so this is pseudo-perplexity: each token is masked in turn. It "
        "cannot be compared with a decoder's perplexity."
        + " It does not read the input."
        * judges.given_input
    )
    if left_out:
        yield Notice(
            f"It leaves out {counted(left_out, 'output')} with no token, or more than {sites.room:,}."
        )
    parts = zip(comparison.outputs, np.split(statistics, len(comparison.outputs)), strict=True)
    yield Measured(
        METRICS["perplexity"]._replace(title="Pseudo-perplexity"),
        {system: Measure.of(part, ExpOfMean()) for system, part in parts},
        f"Pseudo-perplexity under {model.name} (word-l2r), over all tokens",
    )


def measure_perplexity(comparison: Comparison, judges: Judges) -> Job:
    model = yield from shared_model(judges.perplexity, judges.compute)
    model.require("Perplexity", Kind.DECODER, Kind.ENCODER)
    if model.config.kind is Kind.ENCODER:
        yield from _measure_pseudo_perplexity(model, comparison, judges)
        return
    model.head(Head.VOCABULARY)
    context, start_id = model.config.max_tokens, model.document_start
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
        # Line breaks at the end cannot be seen, and would swamp the score.
        seen = text.rstrip() if prompt else text.strip()
        joined = " " * bool(prompt and seen[:1].isalnum() and not prompt[-1].isspace()) + seen
        before = ([] if start_id is None else [start_id]) + model.tokenizer.ids(prompt)
        ids = before + (model.tokenizer.ids(joined) if seen else [])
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
        {system: Measure.of(part, ExpOfMean()) for system, part in parts},
        f"Under {model.name}, over all tokens" + (", given the input" if judges.given_input else ""),
    )
