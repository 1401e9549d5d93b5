"""What a fine-tuning run is asked to do."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

from core.data.files.sources import Source, absolute_name, parts_of, source_name
from core.data.options import DATA_HELP, ReadingOptions, ReadOptions
from core.jobs.options import Group, HasOptions, Option
from core.models.config import ModelConfig
from core.models.requests import ModelName
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate, portable
from core.models.sources.sentence_modules import read_modules
from core.storage.compute import AUTO, ComputeOptions
from core.storage.converting import from_json
from core.tasks.registry import TaskName, task_named
from core.training.recipe import Plan, Recipe, make_plan
from core.training.records import as_stored, stored_request, unrepeatable

RunFolder: TypeAlias = Annotated[
    Path | None, Option("The run's folder. By default, a new one in the data folder.")
]


@dataclass(frozen=True)
class Finetuning(HasOptions):
    model: ModelName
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
    fits_recipe: bool = (
        True  # what the recipe leaves open follows the labels and lengths, and not only the model
    )
    calibrates: bool = True
    compares: bool = True  # with baselines, and says what to try next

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

    @property
    def source(self) -> Source:
        """All the training data."""
        return (self.train, *self.more_train) if self.more_train else self.train

    def reading_for(self, *, validation: bool) -> ReadOptions:
        return replace(self.reading, split=self.validation_split) if validation else self.reading

    @property
    def title(self) -> str:
        return f"{model_title(self.model)} on {source_name(self.source)}"

    @property
    def is_sentence_encoder(self) -> bool:
        return not self.recipe.random_start and bool(read_modules(locate(self.model)))

    @property
    def starts_fitted(self) -> bool:
        """The head of a frozen sentence encoder is solved for in seconds, where steps take minutes."""
        takes_labels = self.fits_recipe and task_named(self.task).steps_a_label > 0
        return takes_labels and self.recipe.freeze == "body" and self.is_sentence_encoder

    def plan(self, config: ModelConfig, labels: int, items: int, validation_items: int) -> Plan:
        recipe, to_learn = self.recipe, labels * (self.fits_recipe and not self.starts_fitted)
        if self.starts_fitted and not (recipe.epochs or recipe.max_steps):
            recipe = replace(recipe, epochs=1)
        return make_plan(recipe, task_named(self.task), config, items, validation_items, to_learn)

    def stored(self) -> dict[str, Any]:
        """As run.json keeps it, with paths that work from any folder."""
        settings = as_stored(asdict(self))
        settings["columns"] = settings.pop("reading")
        return settings | {
            "model": portable(self.model),
            "train": absolute_name(self.train),
            "more_train": list(map(absolute_name, self.more_train)),
            "validation": list(map(absolute_name, self.validation)),
            "out": None,
        }

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        stored = stored_request(record)
        return from_json(stored | {"reading": stored.get("columns")}, cls, unrepeatable(record))
