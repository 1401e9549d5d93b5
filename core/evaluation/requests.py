"""What can be asked about generated text."""

from dataclasses import dataclass, field

from core.evaluation.comparison import Comparison, Item
from core.evaluation.metrics.definitions import Judges
from core.jobs.events import Job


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
