"""A trained model's score on labelled data, and where it errs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from core.data.files.table import place_of
from core.jobs.requests import Result
from core.jobs.tables import Rows
from core.tasks.errors import TOP, ClassScore, Confusion, Errors
from core.tasks.results import Outcome


@dataclass(frozen=True)
class Mistake:
    line: int
    text: str
    pair: str | None
    expected: str
    predicted: str
    confidence: float | None
    top: dict[str, float]
    file: str | None = None  # if there are several


def _mistake(outcome: Outcome) -> Mistake:
    example, top = outcome.example, dict(outcome.bars[:TOP])
    file, line = place_of(example.line)
    return Mistake(
        line, example.text, example.pair, example.target, outcome.predicted, outcome.confidence, top, file
    )


@dataclass(frozen=True)
class Evaluated(Result):
    """What is about classes or confidence is empty, or None, where the task has none."""

    examples: int
    loss: float
    metrics: dict[str, float]
    outcomes: Sequence[Outcome]
    source: str
    chose_model: bool = False  # if so, its metrics are no score for new data
    json_keys = (
        "examples loss metrics classes confused confusion_matrix mistakes calibration_error "
        "top_3_accuracy handoff"
    )

    @cached_property
    def _errors(self) -> Errors:
        return Errors(self.outcomes)

    @property
    def classes(self) -> list[ClassScore]:
        return self._errors.classes

    @property
    def confused(self) -> list[Confusion]:
        return self._errors.confused

    @property
    def confusion_matrix(self) -> dict[str, Any] | None:
        labels, counts = self._errors.matrix
        return {"labels": list(labels), "counts": counts.tolist()} if labels else None

    @cached_property
    def mistakes(self) -> list[Mistake]:
        return list(map(_mistake, self._errors.mistakes)) if self._errors.pairs else []

    @property
    def calibration_error(self) -> float | None:
        return self._errors.calibration_error

    @property
    def top_3_accuracy(self) -> float | None:
        return self._errors.top_accuracy

    @property
    def handoff(self) -> list[dict[str, float]]:
        return [each._asdict() for each in self._errors.handoff]

    @cached_property
    def rows(self) -> Rows:
        return [
            {"text": each.example.text}
            | ({} if each.example.pair is None else {"pair": each.example.pair})
            | {"expected": each.example.target, "predicted": each.predicted, "right": each.right}
            for each in self.outcomes
        ]

    @property
    def overview(self) -> Rows:
        return [{"examples": self.examples, **self.metrics, "loss": self.loss}]
