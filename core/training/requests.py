"""What can be asked of fine-tuning, and of a run of any kind."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from core.data.examples import LabelledData
from core.data.splits import hold_out
from core.jobs.events import Job
from core.models.sources.catalogue import model_title
from core.storage.compute import AUTO, Compute
from core.tasks.registry import TASKS
from core.training.events import Control, HeldOut
from core.training.finetuning.settings import Finetuning


class TrainingRequest(Protocol):
    @property
    def title(self) -> str: ...

    def run(self, control: Control | None = None) -> Job: ...


class FinetuneRequest(Finetuning):
    def run(self, control: Control | None = None) -> Job:
        from core.training.finetuning.finetune import finetune

        yield from finetune(self, control or Control())


@dataclass(frozen=True)
class MultitaskRequest:
    """One body with a head for each part. They name one model, and the first's rate and seed hold."""

    parts: tuple[FinetuneRequest, ...]
    mixing: str
    out: Path | None = None

    @property
    def title(self) -> str:
        return f"{model_title(self.parts[0].model)} on {len(self.parts)} tasks"

    def run(self, control: Control | None = None) -> Job:
        from core.training.finetuning.multitask import multitask

        yield from multitask(self.parts, self.mixing, self.out, control or Control())


@dataclass(frozen=True)
class ForecastRequest:
    """What a run would be like, without starting it."""

    of: FinetuneRequest

    def run(self) -> Job:
        from core.training.finetuning.forecast import forecast

        yield from forecast(self.of)


@dataclass(frozen=True)
class BaselinesRequest:
    """`of.model` gives the sentence vectors, and may be empty. `trained` is scored beside the baselines."""

    of: Finetuning
    shots: int | None = None
    trained: str = ""

    def run(self) -> Job:
        from core.training.finetuning.baselines import score_baselines

        yield from score_baselines(self.of, self.shots, self.trained)


def count_held_out(data: LabelledData, task: str, share: float, seed: int) -> Job:
    """Each class gives whole examples, and at least one, so the real share may differ."""
    held = len(hold_out(data.examples, share, seed, TASKS[task].form)[1])
    yield HeldOut(held, held / len(data.examples))


@dataclass(frozen=True)
class ResumeRequest:
    folder: Path
    compute: Compute = AUTO

    @property
    def title(self) -> str:
        return f"resume {model_title(str(self.folder))}"

    def run(self, control: Control | None = None) -> Job:
        from core.training.resuming import resume

        yield from resume(self.folder, self.compute, control or Control())
