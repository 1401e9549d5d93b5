"""Accuracy and macro F1."""

from collections import Counter
from collections.abc import Hashable, Sequence


def accuracy(truth: Sequence[Hashable], predicted: Sequence[Hashable]) -> float:
    return sum(expected == got for expected, got in zip(truth, predicted, strict=True)) / len(truth)


def macro_f1(truth: Sequence[Hashable], predicted: Sequence[Hashable]) -> float:
    """The mean of 2·hits / (occurrences + predictions), over the classes that occur or are predicted."""
    hits = Counter(expected for expected, got in zip(truth, predicted, strict=True) if expected == got)
    mentions = Counter(truth) + Counter(predicted)
    return sum(2 * hits[label] / count for label, count in mentions.items()) / len(mentions)
