"""The requests and events of pre-training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from core.data.corpora.documents import Source
from core.data.corpora.paragraphs import Paragraph
from core.jobs.errors import ClozelabError, check_range
from core.jobs.events import Event, Job
from core.models.new.shapes import SIZES, Shape
from core.storage.compute import AUTO, Compute
from core.tasks.objectives.specs import OBJECTIVES
from core.text.corruption import Corruption, Shown
from core.training.recipe import Recipe
from core.training.requests import Control, portable

STARTS = ("quick", "textbook")
DEFAULT_MINUTES = 3.0
PASSAGE = "The old ferry left the harbour at dawn. It carried ten sheep to the island."


@dataclass(frozen=True)
class PretrainRequest:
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

    def run(self, control: Control | None = None) -> Job:
        from core.training.pretraining.pretrain import pretrain

        yield from pretrain(self, control or Control())

    def stored(self) -> dict[str, Any]:
        """As run.json keeps it, with paths that work from any folder."""
        corpus, validation = (
            [str(path.absolute()) for path in paths] for paths in (self.corpus.paths, self.validation)
        )
        settings = asdict(self) | {"device": str(self.compute)}
        del settings["compute"]
        return settings | {
            "corpus": {"paths": corpus, "division": self.corpus.division, "encoding": self.corpus.encoding},
            "validation": validation,
            "model": self.model and portable(self.model),
            "tokenizer": self.tokenizer and portable(self.tokenizer),
            "out": None,
        }

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self:
        try:
            stored = dict(record["request"])
            corpus, corruption = stored["corpus"], stored["corruption"]
            parts: dict[str, Any] = {
                "corpus": Source(
                    tuple(map(Path, corpus["paths"])), corpus["division"], corpus.get("encoding")
                ),
                "validation": tuple(map(Path, stored["validation"])),
                "compute": Compute.parse(stored.pop("device")),
                "shape": Shape(**stored["shape"]),
                "corruption": Corruption(**corruption | {"shares": tuple(corruption["shares"])}),
            }
            return cls(**stored | parts)
        except (KeyError, TypeError) as error:
            raise ClozelabError(
                f"The run “{record.get('name')}” does not record how to repeat it."
            ) from error


@dataclass(frozen=True)
class EstimateRequest:
    of: PretrainRequest
    characters: int  # in the corpus

    def run(self) -> Job:
        from core.training.pretraining.estimate import estimate

        yield from estimate(self)


@dataclass(frozen=True)
class PretrainingCost(Event):
    parameters: int
    memory: int  # bytes, while it trains
    fits: bool
    steps: int
    seconds: float
    epochs: float


@dataclass(frozen=True)
class PreviewRequest:
    """A passage under every objective."""

    corpus: tuple[Paragraph, ...] = field(repr=False)  # its opening
    corruption: Corruption
    text: str = ""
    draw: int = 0

    def run(self) -> Job:
        from core.training.pretraining.preview import preview

        yield from preview(self)


@dataclass(frozen=True)
class Seen:
    label: str
    shown: Shown | None = None  # None for a token that is left alone
    target: str = ""
    special: bool = False
    second: bool = False  # in segment B


@dataclass(frozen=True, eq=False)
class Sketch:
    seen: Sequence[Seen]
    written: Sequence[Seen]  # by a separate decoder
    allowed: NDArray[np.bool_]  # [queries, keys]
    is_next: bool | None


@dataclass(frozen=True)
class Previewed(Event):
    sketches: Mapping[str, Sketch]


class SharesRequest(PreviewRequest):
    """What each objective really draws from the corpus."""

    def run(self) -> Job:
        from core.training.pretraining.preview import measure_shares

        yield from measure_shares(self)


@dataclass(frozen=True)
class SharesMeasured(Event):
    """Sent again as more is drawn. Both are by objective, and then by what is measured."""

    draws: Sequence[int]
    measured: Mapping[str, Mapping[str, Sequence[float]]]  # after each number of draws
    asked: Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class ProbeRequest:
    """What each snapshot makes of some sentences."""

    snapshots: tuple[tuple[int, Path], ...]
    sentences: tuple[str, ...]
    compute: Compute = AUTO
    known: Mapping[tuple[Path, str], str] = field(default_factory=dict, compare=False)

    def run(self) -> Job:
        from core.training.pretraining.probes import probe

        yield from probe(self)


@dataclass(frozen=True)
class Probed(Event):
    """Sent again after each snapshot."""

    answers: Mapping[tuple[Path, str], str]
    request: ProbeRequest
