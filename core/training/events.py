"""The events of any run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from core.baselines.results import Candidate
from core.jobs.events import Event, Notice
from core.jobs.requests import Result, as_text
from core.jobs.tables import Rows
from core.tasks.estimates import Estimate
from core.training.recipe import Plan

Ending: TypeAlias = Literal["finished", "stopped early", "stopped", "diverged"]
# For the validation loss and each metric, what simple ways of guessing score
BaselineScores: TypeAlias = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Forecast(Event):
    training: int
    validation: int
    duplicates: int
    conflicts: int  # duplicates with another target
    leaked: int
    lengths: Sequence[int]  # in tokens, of a sample spread over the file
    max_length: int
    steps: int
    seconds: float


@dataclass(frozen=True)
class Outlook(Event):
    """What Automatic will do."""

    sentence: str
    seconds: float


@dataclass(frozen=True)
class Submitted(Event):
    """A host has the run or the experiment in this folder, and goes on with it whatever becomes of us."""

    folder: Path
    host: str


@dataclass(frozen=True)
class RunStarted(Event):
    folder: Path
    name: str
    plan: Plan
    history: Sequence[Mapping[str, Any]]  # of a resumed run: the rows of metrics.jsonl
    baselines: BaselineScores = field(default_factory=dict)


@dataclass(frozen=True)
class StepDone(Event):
    step: int
    loss: float
    learning_rate: float
    gradient_norm: float
    examples_per_second: float
    seconds_left: float
    tokens_per_second: float
    steps_left: int  # an estimate, if the limit is on time
    parts: Mapping[str, float]  # of a loss that has several
    tokens: int = 0


@dataclass(frozen=True)
class SnapshotKept(Event):
    run: Path
    step: int


@dataclass(frozen=True)
class Validation:
    file: str
    held_out: bool  # a part of the training file
    examples: int
    loss: float
    metrics: dict[str, float]  # the first picks the best checkpoint


@dataclass(frozen=True)
class Validated(Event):
    step: int
    results: tuple[Validation, ...]


@dataclass(frozen=True)
class FoldScored(Event):
    """A candidate's score so far, in cross-validation."""

    candidate: str
    metric: str
    examples: int
    value: float


@dataclass(frozen=True)
class ModelKept(Event):
    """The run has a model already, so it can be stopped."""

    run: Path


@dataclass(frozen=True)
class Paused(Event):
    run: Path
    step: int


@dataclass(frozen=True)
class Advice(Notice):
    """No warning, but more than a routine note: it says what to do next."""


@dataclass(frozen=True)
class MoreEpochs(Event):
    """The next thing to try, after a run that had not finished learning."""

    run: Path
    epochs: int


@dataclass(frozen=True)
class HeldOut(Event):
    examples: int
    share: float


@dataclass(frozen=True)
class Trained(Result):
    run: Path
    checkpoint: Path
    ending: Ending
    steps: int
    final_loss: float
    seconds: float  # in training steps alone
    best_step: int
    validation: tuple[Validation, ...]  # of the best checkpoint
    tokens: int = 0
    baselines: BaselineScores = field(default_factory=dict)

    history: Rows = field(default_factory=list, compare=False)  # the loss and learning rate of each step
    is_pretraining: bool = False
    estimate: Estimate | None = None
    candidates: Sequence[Candidate] = ()
    verdict: str = ""
    agreement: float | None = None  # of a student with its teacher

    @property
    def json_keys(self) -> str:
        keys = "run checkpoint ending steps final_loss seconds best_step validation tokens baselines"
        if self.is_pretraining:
            return f"{keys} tokens_per_second validation_loss unigram_loss nsp_accuracy"
        return f"{keys} estimate candidates verdict" + " agreement" * (self.agreement is not None)

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds

    @property
    def validation_loss(self) -> float | None:
        return next((each.loss for each in self.validation), None)

    @property
    def nsp_accuracy(self) -> float | None:
        return next((each.metrics.get("nsp_accuracy") for each in self.validation), None)

    @property
    def unigram_loss(self) -> float | None:
        return self.baselines.get("loss", {}).get("token frequencies")

    @property
    def rows(self) -> Rows:
        return self.history

    @property
    def overview(self) -> Rows:
        return [
            dict(zip(("", "value"), line.split("  ", 1), strict=False)) for line in as_text(self).splitlines()
        ]

    @property
    def interruption(self) -> str:
        said = f"Stopped at step {self.steps:,}. To go on: clozelab.resume({str(self.run)!r})"
        return said * (self.ending == "stopped")
