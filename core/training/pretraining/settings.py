"""What a pre-training run is asked to do."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from core.data.corpora.documents import Source
from core.jobs.errors import ClozelabError, check_range
from core.models.new.shapes import SIZES, Shape
from core.models.sources.locating import portable
from core.storage.compute import AUTO, Compute
from core.storage.converting import from_json
from core.tasks.objectives.specs import OBJECTIVES
from core.text.corruption import Corruption
from core.training.recipe import Recipe
from core.training.records import as_stored, stored_request, unrepeatable

STARTS = ("quick", "textbook")
DEFAULT_MINUTES = 3.0


@dataclass(frozen=True)
class PretrainSettings:
    objective: str
    corpus: Source = field(default_factory=Source)
    validation: tuple[Path, ...] = ()
    shape: Shape = SIZES["tiny"]  # of a model to go on from, only the length counts
    corruption: Corruption = field(default_factory=Corruption)
    tokenizer: str = ""  # by default, one is trained on the corpus
    model: str = ""  # to go on from
    start: str = STARTS[0]
    minutes: float | None = None
    max_steps: int | None = None
    batch_size: int | None = None
    accumulation: int = 1
    learning_rate: float | None = None
    dropout: float = 0.0
    validation_share: float = 0.05
    snapshot_megabytes: int = 500
    seed: int = 0
    out: Path | None = None
    compute: Compute = AUTO

    def __post_init__(self) -> None:
        for name, options in (("objective", OBJECTIVES), ("start", STARTS)):
            if getattr(self, name) not in options:
                raise ClozelabError(f"The {name} must be one of: {', '.join(options)}.")
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise ClozelabError(f"The minutes must be a number above 0, not {self.minutes}.")
        if self.model and self.tokenizer:
            raise ClozelabError("A model to go on from keeps its own tokenizer. Give only one of the two.")
        check_range("dropout", self.dropout, 0, 0.9)
        check_range("validation-share", self.validation_share, 0, 0.5)
        check_range("snapshot-megabytes", self.snapshot_megabytes, 0, 10**9)
        self.recipe(1)

    def recipe(self, usual_batch: int) -> Recipe:

        return Recipe(
            max_steps=self.max_steps,
            batch_size=usual_batch if self.batch_size is None else self.batch_size,
            accumulation=self.accumulation,
            learning_rate=self.learning_rate,
            warmup=0.05,
            weight_decay=0.1,
            seed=self.seed,
        )

    @property
    def seconds(self) -> float | None:
        return None if self.max_steps and not self.minutes else 60 * (self.minutes or DEFAULT_MINUTES)

    @property
    def title(self) -> str:
        return f"{OBJECTIVES[self.objective].title} on {self.corpus.title}"

    def stored(self) -> dict[str, Any]:
        """As run.json keeps it, with paths that work from any folder."""
        corpus, validation = (
            [str(path.absolute()) for path in paths] for paths in (self.corpus.paths, self.validation)
        )
        return as_stored(asdict(self)) | {
            "corpus": {"paths": corpus, "division": self.corpus.division, "encoding": self.corpus.encoding},
            "validation": validation,
            "model": self.model and portable(self.model),
            "tokenizer": self.tokenizer and portable(self.tokenizer),
            "out": None,
        }

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        return from_json(stored_request(record), cls, unrepeatable(record))
