"""The requests and events of scoring generated text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.evaluation.comparison import Comparison, Item
from core.jobs.events import Event, Job
from core.storage.compute import AUTO, Compute
from core.text.tokens import Span

DEFAULT_JUDGES = {
    "bertscore": "distilbert-base-uncased",
    "similarity": "all-MiniLM-L6-v2",
    "perplexity": "gpt2",
}


@dataclass(frozen=True)
class Judges:
    """The model behind each model-based metric. A metric with none is not measured."""

    bertscore: str = ""
    similarity: str = ""
    perplexity: str = ""
    layer: int | None = None  # BERTScore's; by default, the usual one for the model
    given_input: bool = False  # whether perplexity reads the input before the output
    compute: Compute = AUTO

    def only(self, metric: str) -> "Judges":
        """Without what does not bear on that metric, so that a change to another leaves it equal."""
        return Judges(
            layer=self.layer if metric == "bertscore" else None,
            given_input=self.given_input and metric == "perplexity",
            compute=self.compute,
            **{metric: getattr(self, metric)},
        )


@dataclass(frozen=True)
class MeasureRequest:
    """Yields a `Measured` for each metric that the comparison allows."""

    comparison: Comparison
    judges: Judges = Judges()
    overlap: bool = True
    diversity: bool = True

    def run(self) -> Job:
        from core.evaluation.metrics.measuring import measure

        yield from measure(self)


@dataclass(frozen=True)
class ExplainRequest:
    """Every metric of a few outputs for one item, and what they matched."""

    item: Item
    outputs: tuple[str, ...]
    judges: Judges = Judges()
    size: int = 1  # of the n-grams to highlight

    def run(self) -> Job:
        from core.evaluation.metrics.measuring import explain

        yield from explain(self)


@dataclass(frozen=True, eq=False)
class Alignment:
    strengths: NDArray[np.float32]  # [output, reference]
    output: Sequence[str]
    reference: Sequence[str]
    precision_and_recall: tuple[float, float] | None = None  # None: these are equal words, and not cosines


@dataclass(frozen=True)
class Explanation:
    values: Mapping[str, float]
    in_output: Sequence[Span]
    in_references: Sequence[Sequence[Span]]
    alignment: Alignment | None


@dataclass(frozen=True)
class Explained(Event):
    outputs: tuple[Explanation, ...]
