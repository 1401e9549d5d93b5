"""What can be asked about generated text, and about a model's precision."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from core.data.options import Encoding
from core.evaluation.comparison import Comparison, Item
from core.evaluation.metrics.definitions import Judges
from core.jobs.events import Job, ModelNeeded
from core.jobs.options import Group, Option
from core.jobs.requests import Operation, Request, Result
from core.jobs.tables import Rows
from core.models.requests import ModelName, open_model
from core.storage.compute import AUTO, ComputeOptions
from core.storage.precision_costs import PrecisionCost


@dataclass(frozen=True)
class MeasureRequest(Request):
    """Yields a `Measured` for each metric that the comparison allows."""

    comparison: Comparison
    judges: Annotated[Judges, Group()] = field(default_factory=Judges)
    overlap: bool = True
    diversity: bool = True

    def run(self) -> Job:
        from core.evaluation.metrics.measuring import measure

        yield from measure(self.comparison, self.judges, overlap=self.overlap, diversity=self.diversity)


@dataclass(frozen=True)
class ExplainRequest(Request):
    """Every metric of a few outputs for one item, and what they matched."""

    item: Annotated[Item, Option("The references.", role="text", name="references", given=tuple[str, ...])]
    outputs: Annotated[tuple[str, ...], Option("The texts to compare with them.", role="text")]
    judges: Annotated[Judges, Group()] = field(default_factory=Judges)
    size: int = 1  # of the n-grams to highlight

    def as_options(self) -> dict[str, Any]:
        return super().as_options() | {"item": self.item.references}

    def run(self) -> Job:
        from core.evaluation.metrics.measuring import explain

        yield from explain(self.item, self.outputs, self.judges, self.size)


@dataclass(frozen=True)
class PrecisionRequest(Operation):
    """Measure a model's perplexity and top token at a precision, beside exact."""

    result = PrecisionCost
    model: ModelName
    precision: Annotated[Literal["fast", "compact"], Option("The precision to check.")] = "compact"
    data: Annotated[
        Path | None, Option("A text to measure on. By default, the sample of topics.", role="lines")
    ] = None
    encoding: Encoding = None

    def run(self) -> Job:
        yield ModelNeeded(self.model)
        from core.evaluation.precision import measure_precision

        yield from measure_precision(self.model, self.precision, self.data, self.encoding)


@dataclass(frozen=True, eq=False)
class SentenceVectors(Result):
    texts: tuple[str, ...]
    vectors: NDArray[np.float32]  # [texts, width]
    pooling: str
    json_keys = "vectors pooling"

    @property
    def rows(self) -> Rows:
        norms = np.linalg.norm(self.vectors, axis=1).tolist()
        return [{"text": text, "norm": norm} for text, norm in zip(self.texts, norms, strict=True)]


@dataclass(frozen=True)
class SentenceVectorsRequest(Operation):
    """Give one vector for each text, pooled and normalised as the model's settings say, or else the mean."""

    result = SentenceVectors
    model: ModelName
    texts: Annotated[tuple[str, ...], Option("The texts.", role="text", is_argument=True)]
    compute: ComputeOptions = AUTO

    def run(self) -> Job:
        model = yield from open_model(self.model, self.compute)
        from core.evaluation.metrics.embeddings import sentence_vectors

        vectors, pooling, _ = yield from sentence_vectors(model, self.texts)
        yield SentenceVectors(self.texts, vectors.numpy(), pooling)
