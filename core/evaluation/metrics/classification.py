"""Accuracy and F1, for one class to a text or for several labels."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from core.evaluation.metrics.scores import f_score


def accuracy(truth: Sequence[Hashable], predicted: Sequence[Hashable]) -> float:
    return sum(expected == got for expected, got in zip(truth, predicted, strict=True)) / len(truth)


def macro_f1(truth: Sequence[Hashable], predicted: Sequence[Hashable]) -> float:
    """The mean of 2·hits / (occurrences + predictions), over the classes that occur or are predicted."""
    hits = Counter(expected for expected, got in zip(truth, predicted, strict=True) if expected == got)
    mentions = Counter(truth) + Counter(predicted)
    return sum(2 * hits[label] / count for label, count in mentions.items()) / len(mentions)


def label_set_scores(truth: Sequence[Set[Hashable]], predicted: Sequence[Set[Hashable]]) -> dict[str, float]:
    """Micro F1 counts every label of every text alike. Macro F1 is the mean of each label's own F1."""
    both = list(zip(truth, predicted, strict=True))
    hits = Counter(label for expected, got in both for label in expected & got)
    mentions = Counter(label for expected, got in both for label in (*expected, *got))
    return {
        "micro_f1": f_score(hits.total(), mentions.total(), 0),
        "macro_f1": fmean([2 * hits[label] / count for label, count in mentions.items()] or [0]),
        "exact_match": fmean(expected == got for expected, got in both),
    }


def best_threshold(chances: NDArray[np.floating], right: NDArray[np.bool_], expected: int) -> float:
    """The multiple of 0.05 with the best micro F1; of equally good ones, the nearest to 0.5."""

    def merit(twentieths: int) -> tuple[float, int]:
        given = chances >= twentieths / 20
        return f_score(int((given & right).sum()), int(given.sum()), expected), -abs(twentieths - 10)

    return max(range(1, 20), key=merit) / 20
