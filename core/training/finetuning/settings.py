"""What a fine-tuning run is asked to do."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

from core.data.files.sources import Source, absolute_name, parts_of, source_name
from core.data.options import DATA_HELP, ReadingOptions, ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.mentions import flag
from core.jobs.options import Group, HasOptions, Option
from core.models.config import ModelConfig
from core.models.requests import MODEL_HELP
from core.models.sources.catalogue import AUTOMATIC, model_title
from core.models.sources.locating import portable
from core.storage.compute import AUTO, ComputeOptions
from core.storage.converting import from_json
from core.tasks.registry import TASKS, TaskName, task_named
from core.training.recipe import Plan, Recipe, head_factor, make_plan
from core.training.records import as_stored, stored_request, unrepeatable

RunFolder: TypeAlias = Annotated[
    Path | None, Option("The run's folder. By default, a new one in the data folder.")
]

_MODEL = f"{MODEL_HELP} With {AUTOMATIC}, Clozelab compares some and keeps the best."
_FITTED_EPOCHS = 4


@dataclass(frozen=True)
class Finetuning(HasOptions):
    model: Annotated[str, Option(_MODEL, role="model", is_positional=True, default=AUTOMATIC)]
    train: Annotated[Path, Option(DATA_HELP, role="data", given=tuple[Path, ...])]
    validation: Annotated[
        tuple[Path, ...], Option("Examples that are not trained on. The first file decides.", role="data")
    ] = ()
    validation_share: Annotated[float, Option("Held out when there is no validation file.", 0, 0.5)] = 0.15
    reading: ReadingOptions = field(default_factory=ReadOptions)
    recipe: Annotated[Recipe, Group()] = field(default_factory=Recipe)
    out: RunFolder = None
    compute: ComputeOptions = AUTO
    task: TaskName = "classification"
    more_train: tuple[Path, ...] = ()  # files that are read after `train`, as one set with it
    validation_split: Annotated[
        str | None, Option("Of the validation file, or else of the training file.")
    ] = None
    test: Annotated[
        tuple[Path, ...], Option("Examples that choose nothing, and give the model's score.", role="data")
    ] = ()
    test_split: Annotated[str | None, Option("Of the test file, or else of the training file.")] = None
    fits_recipe: bool = True  # what the recipe leaves open also follows the labels and the lengths
    calibrates: bool = True
    compares: bool = True  # with baselines, and says what to try next
    estimates: bool = True  # its score on new data
    always_probes: bool = False  # a new head starts as a linear probe, whatever the model
    fold: tuple[int, int] | None = None  # of cross-validation: the one that is held out, and their number

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        first, *more = values.pop("train")
        return cls(**values, train=first, more_train=tuple(more))

    def as_options(self) -> dict[str, Any]:
        return super().as_options() | {"train": parts_of(self.source)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.validation_split and not self.validation:
            object.__setattr__(self, "validation", parts_of(self.source))
        if self.test_split and not self.test:
            object.__setattr__(self, "test", parts_of(self.source))

    @property
    def source(self) -> Source:
        """All the training data."""
        return (self.train, *self.more_train) if self.more_train else self.train

    def reading_for(self, *, validation: bool) -> ReadOptions:
        return replace(self.reading, split=self.validation_split) if validation else self.reading

    @property
    def title(self) -> str:
        return f"{model_title(self.model)} on {source_name(self.source)}"

    def check_settings(self) -> None:
        for setting in ("prefix", "class_weights"):
            if getattr(self.recipe, setting) and setting not in task_named(self.task).settings:
                users = " or ".join(each.name for each in TASKS.values() if setting in each.settings)
                raise ClozelabError(
                    f"{flag(setting)} works only with {flag('task', users)}. Remove it, or change the task."
                )

    def plan(
        self, config: ModelConfig, labels: int, items: int, validation_items: int, *, is_short: bool
    ) -> Plan:
        """A sentence encoder with a fitted head `is_short`: it needs no extra steps to learn many labels."""
        recipe, to_learn = self.recipe, labels * (self.fits_recipe and not is_short)
        if is_short and not (recipe.epochs or recipe.max_steps):
            recipe = replace(recipe, epochs=1 if recipe.freeze == "body" else _FITTED_EPOCHS)
        plan = make_plan(recipe, task_named(self.task), config, items, validation_items, to_learn)
        if is_short and labels > 1 and recipe.freeze != "body":
            plan = replace(plan, head_factor=head_factor(plan.learning_rate))
        return replace(plan, keeps_last=self.fold is not None)

    def stored(self) -> dict[str, Any]:
        """As run.json keeps it, with paths that work from any folder."""
        settings = as_stored(asdict(self))
        settings["columns"] = settings.pop("reading")
        return settings | {
            "model": portable(self.model),
            "train": absolute_name(self.train),
            "more_train": list(map(absolute_name, self.more_train)),
            "validation": list(map(absolute_name, self.validation)),
            "test": list(map(absolute_name, self.test)),
            "out": None,
        }

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        stored = stored_request(record)
        return from_json(stored | {"reading": stored.get("columns")}, cls, unrepeatable(record))
