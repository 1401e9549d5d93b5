"""What the baselines score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from core.jobs.events import Event, Steps

TASKS_WITH_BASELINES = ("classification", "multilabel", "regression")
SENTENCE_MODEL = "all-MiniLM-L6-v2"
_WORTHWHILE = 2  # points
TITLES = {
    "majority": "The commonest label",
    "bag-of-words": "Bag of words",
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

    @property
    def score(self) -> float:
        return next(iter(self.metrics.values()))


@dataclass(frozen=True)
class CurvePoint:
    """The frozen baseline, fitted to fewer examples."""

    examples: int
    examples_a_class: float
    score: float


@dataclass(frozen=True)
class Baselines(Event):
    """Sent again as it grows."""

    training: int
    validation: int
    scored: Sequence[Baseline] = ()
    curve: Sequence[CurvePoint] = ()
    gain: tuple[float, float] | None = None  # the 95% interval of the curve's last step
    # Saves the frozen baseline as a run, in this folder or in the run store, and returns its checkpoint.
    keep_frozen: Callable[[Path | None], Steps[Path]] | None = field(default=None, compare=False)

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
