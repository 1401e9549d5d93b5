"""What a distillation is asked to do."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from core.data.files.sources import absolute_name
from core.data.options import ReadingOptions, ReadOptions
from core.jobs.options import Group, HasOptions, Option
from core.models.sources.catalogue import model_title
from core.models.sources.locating import portable
from core.storage.compute import AUTO, ComputeOptions
from core.storage.converting import from_json
from core.training.finetuning.settings import RunFolder
from core.training.recipe import Recipe
from core.training.records import as_stored, stored_request, unrepeatable

STUDENT = "BERT-tiny"
_TEST = "Labelled examples that give the scores. By default, those that tested the teacher."


@dataclass(frozen=True)
class Distilling(HasOptions):
    teacher: Annotated[
        str, Option("A trained classifier or regressor, such as a run.", role="model", is_positional=True)
    ]
    texts: Annotated[
        tuple[Path, ...], Option("Texts like those that it will meet. No label is read.", role="data")
    ]
    student: Annotated[str, Option("A small pre-trained encoder.", role="model")] = STUDENT
    test: Annotated[tuple[Path, ...], Option(_TEST, role="data")] = ()
    temperature: Annotated[
        float, Option("The logits are divided by this, to soften the probabilities.", 0.1, 20)
    ] = 2.0
    reading: ReadingOptions = field(default_factory=ReadOptions)
    recipe: Annotated[Recipe, Group(only=("epochs", "max_steps", "learning_rate", "save_every", "seed"))] = (
        field(default_factory=Recipe)
    )
    out: RunFolder = None
    compute: ComputeOptions = AUTO

    @property
    def title(self) -> str:
        return f"{model_title(self.student)}, distilled from {model_title(self.teacher)}"

    def stored(self) -> dict[str, Any]:
        """As run.json keeps it, with paths that work from any folder."""
        files = {name: list(map(absolute_name, getattr(self, name))) for name in ("texts", "test")}
        models = {"teacher": portable(self.teacher), "student": portable(self.student)}
        return as_stored(asdict(self)) | files | models | {"out": None}

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        return from_json(stored_request(record), cls, unrepeatable(record))
