"""TF-IDF of words and word pairs, with a linear model."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from core.baselines.problems import Array, Problem
from core.data.examples import Example
from core.jobs.events import Progress, Steps

_MOST_WEIGHTS, _MOST_FEATURES = 1_000_000, 100_000


def word_scores(
    problem: Problem[Any], training: Sequence[Example], held: Sequence[Example]
) -> Steps[tuple[Array, int]]:
    """The scores of the `held` examples, and the model's bytes.

    Each text of a pair has its own words. In a script with no spaces, each character is a word.
    """
    sides = [lambda each: each.text, *[lambda each: each.pair] * (training[0].pair is not None)]
    most = min(_MOST_FEATURES, _MOST_WEIGHTS // len(problem.labels) // len(sides))
    parts, progress = [], Progress("Fitting the bag of words")
    for side in sides:
        yield progress
        counter = import_module("sklearn.feature_extraction.text").TfidfVectorizer(
            token_pattern=r"[\u0e00-\u0e7f\u3040-\u9fff]|\w+|\S",
            ngram_range=(1, 2),
            max_features=most,
            sublinear_tf=True,
            dtype=np.float32,
        )
        parts.append((counter.fit_transform(map(side, training)), counter.transform(map(side, held))))
    known, unknown = (sparse.hstack(own, format="csr") for own in zip(*parts, strict=True))
    fitted = yield from problem.fit(known, training, progress)
    return fitted(unknown), 4 * fitted.weight.size
