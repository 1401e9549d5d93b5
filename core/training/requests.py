"""The request and events of fine-tuning."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from core.data.columns import Columns
from core.jobs.errors import check_range
from core.jobs.events import Event, Job
from core.training.recipe import Plan, Recipe

Ending: TypeAlias = Literal["finished", "stopped", "diverged"]


@dataclass(frozen=True)
class FinetuneRequest:
    model: str
    train: Path
    validation: tuple[Path, ...] = ()
    validation_share: float = 0.15  # held out of `train` when there is no validation file
    columns: Columns = field(default_factory=Columns)
    recipe: Recipe = field(default_factory=Recipe)
    out: Path | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        check_range("validation-share", self.validation_share, 0, 0.5)

    def run(self, stop: threading.Event | None = None) -> Job:
        """Setting `stop` ends training after the present step, and keeps the best model so far."""
        from core.training.finetune import finetune

        yield from finetune(self, stop or threading.Event())


@dataclass(frozen=True)
class RunStarted(Event):
    folder: Path
    name: str
    plan: Plan


@dataclass(frozen=True)
class StepDone(Event):
    step: int
    loss: float
    learning_rate: float
    gradient_norm: float
    examples_per_second: float
    seconds_left: float


@dataclass(frozen=True)
class Validation:
    file: str
    held_out: bool  # a part of the training file
    examples: int
    loss: float
    metrics: dict[str, float]


@dataclass(frozen=True)
class Validated(Event):
    step: int
    results: tuple[Validation, ...]


@dataclass(frozen=True)
class Trained(Event):
    run: Path
    checkpoint: Path
    ending: Ending
    steps: int
    final_loss: float
    seconds: float  # in training steps alone
    best_step: int
    validation: tuple[Validation, ...]  # of the best checkpoint
