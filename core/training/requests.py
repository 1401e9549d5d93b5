"""What can be asked of fine-tuning, and of a run of any kind."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from core.baselines.results import SENTENCE_MODEL, Baselines
from core.data.examples import LabelledData
from core.data.splits import hold_out
from core.jobs.events import Control, Job, ModelNeeded, Notice, last_of
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Request, TrainingRequest, request_for
from core.models.sources.catalogue import AUTOMATIC, model_title
from core.storage.compute import AUTO, ComputeOptions
from core.storage.runs import check_run_target
from core.tasks.registry import TASKS
from core.training.distillation.settings import Distilling
from core.training.events import HeldOut, Trained
from core.training.finetuning.settings import Finetuning
from core.training.notes import keeping_notes
from core.training.recipe import Recipe


class FinetuneRequest(Finetuning, TrainingRequest, Operation):
    """Train a model for a task, and save it as a run."""

    result, keeps_data = Trained, True

    def run(self, control: Control | None = None) -> Job:
        from core.training.automatic.selection import automatic
        from core.training.finetuning.finetune import finetune

        yield from keeping_notes(
            (automatic if self.model == AUTOMATIC else finetune)(self, control or Control())
        )


class DistillRequest(Distilling, TrainingRequest, Operation):
    """Train a small student on a trained model's answers for unlabelled texts, and save it as a run."""

    result, keeps_data = Trained, True

    def run(self, control: Control | None = None) -> Job:
        from core.training.distillation.distill import distill

        yield from keeping_notes(distill(self, control or Control()))


@dataclass(frozen=True)
class MultitaskRequest(TrainingRequest):
    """One body with a head for each part. They name one model, and the first's rate and seed hold."""

    parts: tuple[FinetuneRequest, ...]
    mixing: str
    out: Path | None = None

    @property
    def title(self) -> str:
        return f"{model_title(self.parts[0].model)} on {len(self.parts)} tasks"

    def run(self, control: Control | None = None) -> Job:
        from core.training.finetuning.multitask import multitask

        yield from keeping_notes(multitask(self.parts, self.mixing, self.out, control or Control()))


@dataclass(frozen=True)
class ForecastRequest(Request):
    """What a run would be like, without starting it."""

    of: Annotated[FinetuneRequest, Group()]

    def run(self) -> Job:
        from core.training.automatic.outlook import forecast_automatic
        from core.training.finetuning.forecast import forecast

        yield from (forecast_automatic if self.of.model == AUTOMATIC else forecast)(self.of)


@dataclass(frozen=True)
class OutlookRequest(Request):
    of: Annotated[FinetuneRequest, Group()]

    def run(self) -> Job:
        from core.training.automatic.outlook import look_ahead

        yield from look_ahead(self.of)


@dataclass(frozen=True)
class SplitRequest(Finetuning, Operation):
    """It reads and splits the data as fine-tuning would, and trains no body."""

    model: Annotated[str, Option("It gives the sentence vectors.", role="model", default=SENTENCE_MODEL)]
    recipe: Annotated[Recipe, Group(only=("seed",))] = field(default_factory=Recipe)
    test: tuple[Path, ...] = ()
    test_split: str | None = None


@dataclass(frozen=True)
class BaselinesRequest(SplitRequest):
    """Score the commonest label, a bag of words, zero-shot and frozen sentence vectors on one split."""

    result, keeps_data = Baselines, True
    shots: Annotated[
        int | None, Option("Fit on only so many of each label.", 1, 10**6, "Examples per label", unset="all")
    ] = None
    trained: Annotated[str, Option("A trained model to score beside them.", role="model", name="run")] = ""
    keeps_frozen: bool = False

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        return super().of_options(values | {"keeps_frozen": True})

    def run(self) -> Job:
        if self.out:
            check_run_target(self.out)
        yield from map(ModelNeeded, filter(None, (self.model, self.trained)))
        from core.training.finetuning.baselines import keep_frozen, score_baselines

        scoring = score_baselines(self, self.shots, self.trained)
        if self.keeps_frozen:
            scoring = keep_frozen(self, (yield from last_of(scoring, Baselines)))
        yield from scoring


@dataclass(frozen=True)
class KeepFrozenRequest(Request):
    of: BaselinesRequest
    found: Baselines

    def run(self) -> Job:
        from core.training.finetuning.baselines import keep_frozen

        yield from keep_frozen(self.of, self.found)
        yield Notice("The frozen model is saved. Choose it as the trained model, or see it on Runs.", False)


def count_held_out(data: LabelledData, task: str, share: float, seed: int) -> Job:
    """The size of the validation split. Stratifying may move it from the share that was asked for."""
    held = len(hold_out(data.examples, share, seed, TASKS[task].form)[1])
    yield HeldOut(held, held / len(data.examples))


@dataclass(frozen=True)
class ResumeRequest(TrainingRequest, Operation):
    """Go on with a run that was stopped or cut off."""

    result, ignored_flags = Trained, ("seed",)
    folder: Annotated[Path, Option("The run's folder.", name="run", is_argument=True)]
    compute: ComputeOptions = AUTO

    @property
    def title(self) -> str:
        return f"resume {model_title(str(self.folder))}"

    def run(self, control: Control | None = None) -> Job:
        from core.training.resuming import resume

        yield from keeping_notes(resume(self.folder, self.compute, control or Control()))


CountHeldOutRequest = request_for(count_held_out)
