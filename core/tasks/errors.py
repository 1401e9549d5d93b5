"""Where a trained model goes wrong: by class, by pair of classes, and by its own confidence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core.data.labels.names import in_order
from core.evaluation.metrics.calibration import Handoff, calibration_error, handoff_curve
from core.evaluation.metrics.scores import f_score
from core.tasks.results import NO_LABEL, Outcome

MOST_IN_MATRIX = 300
TOP = 3


@dataclass(frozen=True)
class ClassScore:
    label: str
    examples: int
    precision: float  # 0 if it is never predicted
    recall: float
    f1: float


@dataclass(frozen=True)
class Confusion:
    expected: str
    predicted: str
    count: int


class Errors:
    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = sorted(outcomes, key=lambda each: -each.badness)
        self.pairs = Counter(pair for each in outcomes for pair in each.confusions)
        self.expected, self._predicted = Counter[str](), Counter[str]()
        for (expected, predicted), count in self.pairs.items():
            self.expected[expected] += count
            self._predicted[predicted] += count
        judged = [each for each in outcomes if each.confidence is not None]
        self._judged = [each.confidence or 0.0 for each in judged], [each.right for each in judged]
        self._has_one_class = bool(judged) and all(each.bars and each.labels is None for each in outcomes)

    @property
    def mistakes(self) -> list[Outcome]:
        """The wrong predictions, the worst first."""
        return [each for each in self.outcomes if not each.right]

    @cached_property
    def classes(self) -> list[ClassScore]:
        scores = []
        for label in in_order({*self.expected, *self._predicted} - {NO_LABEL}):
            hits, expected, predicted = self.pairs[label, label], self.expected[label], self._predicted[label]
            shares = hits / max(1, predicted), hits / max(1, expected), f_score(hits, predicted, expected)
            scores.append(ClassScore(label, expected, *shares))
        return scores

    @cached_property
    def confused(self) -> list[Confusion]:
        """The confused pairs of classes, the commonest first."""
        return [Confusion(*pair, count) for pair, count in self.pairs.most_common() if pair[0] != pair[1]]

    @cached_property
    def matrix(self) -> tuple[Sequence[str], NDArray[np.int64]]:
        """The confusion matrix, expected by predicted. Of very many classes, it has the most confused."""
        mistakes = Counter(dict.fromkeys([*self.expected, *self._predicted], 0))
        for each in self.confused:
            mistakes.update({each.expected: each.count, each.predicted: each.count})
        labels = in_order(label for label, _ in mistakes.most_common(MOST_IN_MATRIX))
        return labels, np.array([[self.pairs[row, column] for column in labels] for row in labels], np.int64)

    @cached_property
    def handoff(self) -> list[Handoff]:
        return handoff_curve(*self._judged) if self._judged[0] else []

    @property
    def calibration_error(self) -> float | None:
        return calibration_error(*self._judged) if self._has_one_class else None

    @property
    def top_accuracy(self) -> float | None:
        """How often the right class is among the `TOP` most probable."""
        if not self._has_one_class or len(self.outcomes[0].bars) <= TOP:
            return None
        hits = (each.confusions[0][0] in dict(each.bars[:TOP]) for each in self.outcomes)
        return sum(hits) / len(self.outcomes)
