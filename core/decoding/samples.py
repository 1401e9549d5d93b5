"""The job that draws many samples for each column, and weighs their diversity against their likelihood."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from core.decoding.generate import Writer
from core.decoding.lockstep import lockstep
from core.decoding.prompts import open_prompt
from core.decoding.requests import Continuation, Sampled, SampleSet, SamplesRequest
from core.decoding.searches import start_search
from core.jobs.events import Job, Progress
from core.models.shared import speed_up
from core.text.ngrams import distinct, ngrams

_MOST_ROWS = 32
_MOST_CACHED_TOKENS = 8192


def draw_samples(request: SamplesRequest) -> Job:
    sets: list[SampleSet] = []
    for column, known in zip_longest(request.columns, request.known):
        if known:
            sets.append(known)
            yield Sampled(tuple(sets))
            continue
        strategy = column.strategies[0]
        model, opening = yield from open_prompt(column, strategy)
        yield from speed_up(model, column.compute)
        # Greedy and beam write the same text every time, so once is enough.
        draws = request.count if strategy.method == "sample" else 1
        searches = [start_search(strategy, opening, column.seed + draw) for draw in range(draws)]
        rows = max(1, min(_MOST_ROWS, _MOST_CACHED_TOKENS // (len(opening.ids) + opening.max_new_tokens)))
        for start in range(0, draws, rows):
            for _ in lockstep(model, searches[start : start + rows]):
                yield Progress(
                    "Drawing samples", len(sets) * request.count + start, len(request.columns) * request.count
                )
        samples = [Writer(opening).continuation(search.best) for search in searches]
        sets.append(_measured(samples * (request.count // draws)))
        yield Sampled(tuple(sets))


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
