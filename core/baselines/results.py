"""What the baselines score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.jobs.requests import Result
from core.jobs.tables import Rows

TASKS_WITH_BASELINES = ("classification", "multilabel", "regression")
SENTENCE_MODEL = "all-MiniLM-L6-v2"
SENTENCE_MODELS = (SENTENCE_MODEL, "paraphrase-multilingual-MiniLM-L12-v2")  # for English, and for others
BAG_OF_WORDS = "Bag of words"
_WORTHWHILE = 2  # points
TITLES = {
    "majority": "The commonest label",
    "bag-of-words": BAG_OF_WORDS,
    "zero-shot": "Zero-shot",
    "frozen": "Frozen vectors",
    "fine-tuned": "Fine-tuned",
}


@dataclass(frozen=True)
class Baseline:
    name: str
    metrics: dict[str, float]
    interval: list[float] | None  # 95%, of the first metric
    seconds: float | None
    bytes: int  # of the weights that it needs to answer
    about: str
    checkpoint: Path | None = None  # of the frozen model, once it is saved

    @property
    def score(self) -> float:
        return next(iter(self.metrics.values()))


@dataclass(frozen=True)
class Candidate:
    """A model in a run's comparison. All are scored on the same examples."""

    name: str
    value: float
    interval: list[float] | None
    seconds: float
    bytes: int
    chosen: bool


@dataclass(frozen=True)
class CurvePoint:
    """The frozen baseline, fitted to fewer examples."""

    examples: int
    examples_a_class: float
    score: float


@dataclass(frozen=True, eq=False)
class FittedHead:
    """With the sentence model, it is all of the frozen baseline."""

    labels: Sequence[str]
    weights: Mapping[str, NDArray[np.float32]]  # of the last layer
    stored: Mapping[str, Any]  # config.json
    loss: float
    shots: int | None
    checksum: str  # of the training data


@dataclass(frozen=True)
class Baselines(Result):
    """Sent again as it grows."""

    training: int
    validation: int
    baselines: list[Baseline] = field(default_factory=list)
    curve: list[CurvePoint] = field(default_factory=list)
    gain: tuple[float, float] | None = None  # the 95% interval of the curve's last step
    head: FittedHead | None = field(default=None, compare=False)
    json_keys = "training validation baselines curve"

    @property
    def rows(self) -> Rows:
        return [
            {"name": each.name, **each.metrics, "seconds": each.seconds, "bytes": each.bytes}
            for each in self.baselines
        ]

    @property
    def verdict(self) -> str:
        """Whether more labels would help, going by what the last half of them did."""
        if len(self.curve) < 2 or self.curve[-1].examples < self.training:
            return ""
        half, whole = self.curve[-2:]
        gain = 100 * (whole.score - half.score)
        said = f"From {half.examples:,} examples to {whole.examples:,}, the score moved by {gain:+.1f} points"
        unknown = "too few examples are held out to tell whether more labels would help"
        if self.gain is None:
            return f"{said}, but {unknown}."
        low, high = (100 * each for each in self.gain)
        verdict = (
            "so more labels would help little"
            if high < _WORTHWHILE
            else "so more labels would probably help"
            if low > 0
            else f"but {unknown}"
        )
        return f"{said} ({low:+.1f} to {high:+.1f}), {verdict}."
