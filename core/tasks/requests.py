"""The requests and events of using a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from core.data.examples import Example
from core.data.options import ReadOptions
from core.jobs.events import Event, Job
from core.storage.compute import AUTO, Compute


@dataclass(frozen=True)
class Outcome:
    """What a model made of one example."""

    example: Example
    predicted: str
    badness: float = 0.0  # the worst mistakes have the most
    right: bool = True
    confidence: float | None = None
    bars: Sequence[tuple[str, float]] = ()  # probabilities, largest first
    spans: Sequence[tuple[int, int, str]] = ()  # entities in the text, or the answer in the context
    confusions: Sequence[tuple[str, str]] = ()  # expected and predicted, for the example or for each word
    labels: Sequence[str] | None = None  # a multi-label model's probable ones, or the tag of each word


@dataclass(frozen=True)
class EvaluateRequest:
    model: str
    data: Path
    reading: ReadOptions = field(default_factory=ReadOptions)
    compute: Compute = AUTO
    task: str = "classification"
    prefix: str | None = None  # by default, the one that the model was trained with
    most: int | None = None  # examples, spread evenly over the file
    unseen_only: bool = False  # of a run's own training file, only what it held out
    borrowed: bool = False  # the columns were chosen for another file, so this one may lack them

    def run(self) -> Job:
        from core.tasks.applying import evaluate

        yield from evaluate(self)


@dataclass(frozen=True)
class Evaluated(Event):
    examples: int
    loss: float
    metrics: dict[str, float]
    outcomes: Sequence[Outcome]
    source: str


@dataclass(frozen=True, kw_only=True)
class PredictRequest(EvaluateRequest):
    out: Path

    def run(self) -> Job:
        from core.tasks.applying import predict_file

        yield from predict_file(self)


@dataclass(frozen=True)
class Predicted(Event):
    examples: int
    out: Path


@dataclass(frozen=True)
class TryRequest:
    model: str
    text: str
    pair: str | None = None
    compute: Compute = AUTO
    task: str = "classification"
    prefix: str | None = None

    def run(self) -> Job:
        from core.tasks.trying import try_text

        yield from try_text(self)


@dataclass(frozen=True)
class Tried(Event):
    """Sent again as more words are weighed."""

    outcome: Outcome
    # For the text and the pair: each word, and how much the answer loses without it.
    words: Sequence[Sequence[tuple[int, int]]]
    support: dict[tuple[int, int], float]  # by the text's and the word's number
