"""The requests of fine-tuning, and the events of any run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeAlias

from core.data.files.sources import files_of, source_name
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError, check_range
from core.jobs.events import Event, Job
from core.models.sources.catalogue import model_title
from core.models.sources.locating import local_folder
from core.storage.compute import AUTO, Compute
from core.training.recipe import Plan, Recipe

Ending: TypeAlias = Literal["finished", "stopped early", "stopped", "diverged"]
# For the validation loss and each metric, what simple ways of guessing score
Baselines: TypeAlias = Mapping[str, Mapping[str, float]]


@dataclass
class Control:
    """How another thread ends a run after its present step. Either way it can be resumed."""

    stop: bool = False  # validate, and keep the best model so far
    pause: bool = False


class TrainingRequest(Protocol):
    @property
    def title(self) -> str: ...

    def run(self, control: Control | None = None) -> Job: ...


def portable(model: str) -> str:
    """A model's name that works from any folder."""
    return str(Path(model).expanduser().absolute()) if local_folder(model, tokenizer_only=True) else model


@dataclass(frozen=True)
class FinetuneRequest:
    model: str
    train: Path
    validation: tuple[Path, ...] = ()
    validation_share: float = 0.15  # held out of `train` when there is no validation file
    reading: ReadOptions = field(default_factory=ReadOptions)
    recipe: Recipe = field(default_factory=Recipe)
    out: Path | None = None
    compute: Compute = AUTO
    task: str = "classification"

    def __post_init__(self) -> None:
        check_range("validation-share", self.validation_share, 0, 0.5)

    @property
    def title(self) -> str:
        return f"{model_title(self.model)} on {source_name(self.train)}"

    def run(self, control: Control | None = None) -> Job:
        from core.training.finetuning.finetune import finetune

        yield from finetune(self, control or Control())

    def stored(self) -> dict[str, Any]:
        """As run.json keeps it, with paths that work from any folder."""
        train, *validation = (
            ",".join(str(path.absolute()) for path in files_of(source))
            for source in (self.train, *self.validation)
        )
        settings = asdict(self)
        settings |= {"columns": settings.pop("reading"), "device": str(self.compute)}
        del settings["compute"]
        return settings | {
            "model": portable(self.model),
            "train": train,
            "validation": validation,
            "out": None,
        }

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        try:
            stored = dict(record["request"])
            parts: dict[str, Any] = {
                "train": Path(stored["train"]),
                "validation": tuple(map(Path, stored["validation"])),
                "reading": ReadOptions.of_stored(stored.pop("columns")),
                "recipe": Recipe(**stored["recipe"]),
                "compute": Compute.parse(stored.pop("device")),
            }
            return cls(**stored | parts)
        except (KeyError, TypeError, ValueError) as error:
            raise ClozelabError(
                f"The run “{record.get('name')}” does not record how to repeat it."
            ) from error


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

        yield from multitask(self, control or Control())


@dataclass(frozen=True)
class ForecastRequest:
    """What a run would be like, without starting it."""

    of: FinetuneRequest

    def run(self) -> Job:
        from core.training.finetuning.forecast import forecast

        yield from forecast(self.of)


@dataclass(frozen=True)
class ResumeRequest:
    folder: Path
    compute: Compute = AUTO

    @property
    def title(self) -> str:
        return f"resume {model_title(str(self.folder))}"

    def run(self, control: Control | None = None) -> Job:
        from core.training.resuming import resume

        yield from resume(self, control or Control())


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
class RunStarted(Event):
    folder: Path
    name: str
    plan: Plan
    history: Sequence[Mapping[str, Any]]  # of a resumed run: the rows of metrics.jsonl
    baselines: Baselines = field(default_factory=dict)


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
class Paused(Event):
    run: Path
    step: int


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
    tokens: int = 0
    baselines: Baselines = field(default_factory=dict)
