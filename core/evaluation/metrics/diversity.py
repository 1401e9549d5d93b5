"""How varied a system's outputs are: distinct n-grams, and self-BLEU."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

import numpy as np

from core.evaluation.comparison import Comparison, one_line
from core.evaluation.metrics.definitions import DIVERSITY, METRICS, Measure, Measured
from core.evaluation.metrics.overlap import bleu_tokenizer
from core.evaluation.metrics.rouge import words_of
from core.jobs.events import Job, Progress, Steps
from core.text.ngrams import distinct, ngrams

_ORDERS = (1, 2, 3, 4)
_CHUNK = 200


def self_bleu(texts: Sequence[str]) -> Steps[float]:
    """The mean sentence BLEU of each text, with all the others as its references.

    A match is clipped to the most that any other text has, so each n-gram's two largest counts are enough.
    """
    from sacrebleu.metrics.bleu import BLEU

    if len(texts) < 2:
        return math.nan
    split = BLEU(tokenize=bleu_tokenizer(texts)).tokenizer
    tokens, largest = list[list[str]](), dict[tuple[str, ...], tuple[int, int]]()
    for index, text in enumerate(texts):
        if index % _CHUNK == 0:
            yield Progress("Measuring variety")
        tokens.append(split(one_line(text)).split())
        for gram, count in _grams(tokens[-1]).items():
            first, second = largest.get(gram, (0, 0))
            largest[gram] = max(first, count), max(second, min(first, count))
    lengths, total = sorted(map(len, tokens)), 0.0
    for index, own in enumerate(tokens):
        if index % _CHUNK == 0:
            yield Progress("Measuring variety")
        matched = [0] * len(_ORDERS)
        for gram, count in _grams(own).items():
            first, second = largest[gram]
            matched[len(gram) - 1] += min(count, second if count == first else first)
        place = bisect_left(lengths, len(own))
        neighbours = lengths[max(0, place - 1) : place] + lengths[place + 1 : place + 2]
        nearest = min((abs(length - len(own)), length) for length in neighbours)[1]
        counts = [max(0, len(own) - size + 1) for size in _ORDERS]
        total += BLEU.compute_bleu(matched, counts, len(own), nearest, "exp", effective_order=True).score
    return total / len(texts)


def _grams(tokens: Sequence[str]) -> Counter[tuple[str, ...]]:
    return Counter(gram for size in _ORDERS for gram in ngrams(tokens, size))


def measure_diversity(comparison: Comparison) -> Job:
    """Corpus-level metrics: no single output has a value, and the bootstrap would add repeats."""
    values = {}
    for system, outputs in comparison.outputs.items():
        texts = [text for text in outputs if text is not None]
        words = list(map(words_of, texts))
        shares = [distinct(words, size) or math.nan for size in (1, 2)]
        values[system] = [*shares, (yield from self_bleu(texts))]
    nothing = np.full(len(comparison.items), np.nan)
    for index, name in enumerate(DIVERSITY):
        yield Measured(
            METRICS[name], {system: Measure(own[index], nothing) for system, own in values.items()}
        )
