"""What a fine-tuning run is asked to do."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from core.data.files.sources import Source, absolute_name, parts_of, source_name
from core.data.options import ReadOptions
from core.jobs.errors import check_range
from core.models.config import ModelConfig
from core.models.sources.catalogue import model_title
from core.models.sources.locating import locate, portable
from core.models.sources.sentence_modules import read_modules
from core.storage.compute import AUTO, Compute
from core.storage.converting import from_json
from core.tasks.registry import task_named
from core.training.recipe import Plan, Recipe, make_plan
from core.training.records import as_stored, stored_request, unrepeatable


@dataclass(frozen=True)
class Finetuning:
    model: str
    train: Path
    validation: tuple[Path, ...] = ()
    validation_share: float = 0.15  # held out of `train` when there is no validation file
    reading: ReadOptions = field(default_factory=ReadOptions)
    recipe: Recipe = field(default_factory=Recipe)
    out: Path | None = None
    compute: Compute = AUTO
    task: str = "classification"
    # Which rules fill in what the recipe leaves open. A run keeps those that it began with. Under 1, they
    # follow only from the model, and there is no calibration and no comparison with baselines.
    defaults: int = 2
    more_train: tuple[Path, ...] = ()  # files that are read after `train`, as one set with it
    validation_split: str | None = None  # of the validation files; without any, of the training files

    def __post_init__(self) -> None:
        task_named(self.task)
        check_range("validation-share", self.validation_share, 0, 0.5)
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
        takes_labels = self.defaults > 1 and task_named(self.task).steps_a_label > 0
        return takes_labels and self.recipe.freeze == "body" and self.is_sentence_encoder

    def plan(self, config: ModelConfig, labels: int, items: int, validation_items: int) -> Plan:
        recipe, to_learn = self.recipe, labels * (self.defaults > 1 and not self.starts_fitted)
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
        return from_json(
            {"defaults": 1} | stored | {"reading": stored.get("columns")}, cls, unrepeatable(record)
        )
