"""The requests and events of using a trained model."""

from dataclasses import dataclass, field
from pathlib import Path

from core.data.columns import Columns
from core.jobs.events import Event, Job

TASKS = ("classification",)


@dataclass(frozen=True)
class EvaluateRequest:
    model: str
    data: Path
    columns: Columns = field(default_factory=Columns)
    device: str = "auto"

    def run(self) -> Job:
        from core.tasks.applying import evaluate

        yield from evaluate(self)


@dataclass(frozen=True)
class Evaluated(Event):
    examples: int
    loss: float
    metrics: dict[str, float]


@dataclass(frozen=True)
class ClassifyRequest:
    model: str
    text: str
    pair: str | None = None
    device: str = "auto"

    def run(self) -> Job:
        from core.tasks.applying import classify

        yield from classify(self)


@dataclass(frozen=True)
class Classified(Event):
    probabilities: tuple[tuple[str, float], ...]  # in the order of the model's classes
