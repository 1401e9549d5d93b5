"""What can be asked about generated text, and about a model's precision."""

from dataclasses import dataclass, field
from pathlib import Path

from core.evaluation.comparison import Comparison, Item
from core.evaluation.metrics.definitions import Judges
from core.jobs.errors import ClozelabError
from core.jobs.events import Job
from core.storage.compute import Precision


@dataclass(frozen=True)
class MeasureRequest:
    """Yields a `Measured` for each metric that the comparison allows."""

    comparison: Comparison
    judges: Judges = field(default_factory=Judges)
    overlap: bool = True
    diversity: bool = True

    def run(self) -> Job:
        from core.evaluation.metrics.measuring import measure

        yield from measure(self.comparison, self.judges, overlap=self.overlap, diversity=self.diversity)


@dataclass(frozen=True)
class ExplainRequest:
    """Every metric of a few outputs for one item, and what they matched."""

    item: Item
    outputs: tuple[str, ...]
    judges: Judges = field(default_factory=Judges)
    size: int = 1  # of the n-grams to highlight

    def run(self) -> Job:
        from core.evaluation.metrics.measuring import explain

        yield from explain(self.item, self.outputs, self.judges, self.size)


@dataclass(frozen=True)
class PrecisionRequest:
    model: str
    precision: str
    data: Path | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.precision not in ("fast", "compact"):
            raise ClozelabError(f"The precision to check must be fast or compact, not “{self.precision}”.")

    def run(self) -> Job:
        from core.evaluation.precision import measure_precision

        precision: Precision = "fast" if self.precision == "fast" else "compact"
        yield from measure_precision(self.model, precision, self.data, self.encoding)
