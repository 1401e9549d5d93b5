"""What a fine-tuning run is asked to do."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from core.data.files.sources import files_of, source_name
from core.data.options import ReadOptions
from core.jobs.errors import check_range
from core.models.sources.catalogue import model_title
from core.models.sources.locating import portable
from core.storage.compute import AUTO, Compute
from core.storage.converting import from_json
from core.tasks.registry import task_named
from core.training.recipe import Recipe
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

    def __post_init__(self) -> None:
        task_named(self.task)
        check_range("validation-share", self.validation_share, 0, 0.5)

    @property
    def title(self) -> str:
        return f"{model_title(self.model)} on {source_name(self.train)}"

    def stored(self) -> dict[str, Any]:
        """As run.json keeps it, with paths that work from any folder."""
        train, *validation = (
            ",".join(str(path.absolute()) for path in files_of(source))
            for source in (self.train, *self.validation)
        )
        settings = as_stored(asdict(self))
        settings["columns"] = settings.pop("reading")
        return settings | {
            "model": portable(self.model),
            "train": train,
            "validation": validation,
            "out": None,
        }

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        stored = stored_request(record)
        return from_json(stored | {"reading": stored.get("columns")}, cls, unrepeatable(record))
