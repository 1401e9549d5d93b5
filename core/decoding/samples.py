"""Draws many samples of a strategy, and weighs their diversity against their likelihood."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from core.decoding.generate import Writer
from core.decoding.lockstep import NO_DRAFTS, batches_of, lockstep
from core.decoding.prompts import encode_prompt
from core.decoding.results import Continuation, SampleSet
from core.decoding.searches import start_search
from core.decoding.strategies import SAMPLING, Prompt, Strategy
from core.jobs.events import Progress, Steps
from core.models.model import Model
from core.text.ngrams import distinct, ngrams

_MOST_ROWS = 32


def draw_samples(
    model: Model,
    prompt: Prompt,
    strategy: Strategy,
    seed: int,
    count: int,
    progress: Progress,
    drafts: Mapping[str, Model] = NO_DRAFTS,
) -> Steps[SampleSet]:
    """Sample i is what the strategy writes with the seed raised by i. `progress` is where the work stands."""
    encoded = yield from encode_prompt(model, prompt, strategy)
    # A search writes the same text every time, so once is enough.
    draws = count if strategy.method in SAMPLING else 1
    searches = [start_search(strategy, encoded, seed + draw) for draw in range(draws)]
    for batch in batches_of(searches, _MOST_ROWS):
        for _ in lockstep(model, [searches[index] for index in batch], drafts):
            yield replace(progress, done=progress.done + batch[0])
    samples = [Writer(encoded).continuation(search.best) for search in searches]
    return _measured(samples * (count // draws))


def _measured(samples: Sequence[Continuation]) -> SampleSet:
    tokens = sum(len(sample.ids) for sample in samples)
    # Texts of one token have no bigrams.
    size = 2 if tokens > len(samples) else 1
    grams = [ngrams(sample.ids, size) for sample in samples]
    counts = Counter(gram for own in grams for gram in own)
    return SampleSet(
        tuple(samples),
        sum(sample.log_probability for sample in samples) / max(1, tokens),
        distinct((sample.ids for sample in samples), size) or 0.0,
        tuple(sum(1 / counts[gram] for gram in own) / max(1, len(own)) for own in grams),
    )
