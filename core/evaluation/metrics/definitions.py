"""The metrics of generated text, and the form of their results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.jobs.events import Event, ModelNeeded, Steps
from core.jobs.options import HasOptions, Option
from core.storage.compute import AUTO, ComputeOptions

Values: TypeAlias = NDArray[np.float64]


class Metric(NamedTuple):
    key: str
    title: str
    about: str
    digits: int = 3
    direction: int = 1  # 1 if more is better, -1 if less is, and 0 if neither
    highest: int | None = None  # where its scale runs from 0 to this

    @property
    def title_with_scale(self) -> str:
        """An arrow points the way that is better."""
        return (
            self.title
            + f" (0–{self.highest})" * bool(self.highest)
            + {1: " ↑", -1: " ↓", 0: ""}[self.direction]
        )

    def text(self, value: float) -> str:
        return "–" if math.isnan(value) else f"{value:,.{self.digits}f}"


METRICS = {
    metric.key: metric
    for metric in (
        Metric(
            "bleu", "BLEU", "The output's 1- to 4-grams that a reference has, from 0 to 100.", 2, highest=100
        ),
        Metric(
            "chrf", "chrF", "Shared runs of 1 to 6 characters, as an F-score from 0 to 100.", 2, highest=100
        ),
        Metric("rouge1", "ROUGE-1", "Shared words, as an F-score.", highest=1),
        Metric("rouge2", "ROUGE-2", "Shared pairs of words, as an F-score.", highest=1),
        Metric(
            "rougeL", "ROUGE-L", "The longest sequence of shared words in order, as an F-score.", highest=1
        ),
        Metric(
            "bertscore", "BERTScore", "Each token's cosine with its nearest in the other text, as an F-score."
        ),
        Metric("similarity", "Similarity", "The cosine between the two texts' sentence vectors."),
        Metric(
            "perplexity",
            "Perplexity",
            "exp(mean loss of a token) under a language model. Lower is likelier.",
            1,
            -1,
        ),
        Metric("distinct1", "Distinct-1", "Different words as a share of all that a system wrote.", 3, 0, 1),
        Metric(
            "distinct2",
            "Distinct-2",
            "Different pairs of words as a share of all that a system wrote.",
            3,
            0,
            1,
        ),
        Metric(
            "self_bleu",
            "Self-BLEU",
            "Each output's BLEU against the system's others. Higher is less varied.",
            2,
            0,
            100,
        ),
    )
}
OVERLAP = ("bleu", "chrf", "rouge1", "rouge2", "rougeL")
DIVERSITY = ("distinct1", "distinct2", "self_bleu")
MODEL_BASED = ("bertscore", "similarity", "perplexity")


@dataclass(frozen=True)
class Total:
    """How a metric follows from statistics that were summed over the items. By default it is their ratio."""

    def __call__(self, sums: Values) -> Values:
        """[samples, statistics] -> [samples]"""
        return sums[:, 0] / sums[:, 1]


RATIO = Total()


@dataclass(frozen=True, eq=False)
class Measure:
    """One metric of one system. With each item's statistics, any sample of the items can be totalled."""

    value: float
    each: Values  # of each output by itself; NaN where there is none
    statistics: Values | None = None  # [items, statistics]; None if the metric is no sum over items
    total: Total = RATIO

    @classmethod
    def of(cls, statistics: Values, total: Total = RATIO, alone: Total | None = None) -> Self:
        """A row of NaN is left out. `alone` scores one output, if that is done in another way."""
        present, each = ~np.isnan(statistics[:, 0]), np.full(len(statistics), np.nan)
        if not present.any():
            return cls(math.nan, each, statistics, total)
        each[present] = (alone or total)(statistics[present])
        return cls(float(total(statistics[present].sum(0, keepdims=True))[0]), each, statistics, total)

    @classmethod
    def mean_of(cls, each: Values) -> Self:
        return cls.of(np.stack([each, np.ones_like(each)], 1))

    @property
    def present(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.each)


@dataclass(frozen=True, eq=False)
class Measured(Event):
    metric: Metric
    by_system: Mapping[str, Measure]
    signature: str = ""  # the settings that reproduce it, as sacreBLEU's signature has them


DEFAULT_JUDGES = {
    "bertscore": "distilbert-base-uncased",
    "similarity": "all-MiniLM-L6-v2",
    "perplexity": "gpt2",
}


def _judge(metric: str) -> Option:
    return Option(
        f"It implies {metric}. By default, {DEFAULT_JUDGES[metric]}.",
        role="model",
        name=f"{metric}_model",
        default=None,
    )


@dataclass(frozen=True)
class Judges(HasOptions):
    """The model behind each model-based metric. A metric with none is not measured."""

    bertscore: Annotated[str, _judge("bertscore")] = ""
    similarity: Annotated[str, _judge("similarity")] = ""
    perplexity: Annotated[str, _judge("perplexity")] = ""
    layer: Annotated[
        int | None,
        Option("The layer whose vectors BERTScore compares. 0 is the embeddings.", name="bertscore_layer"),
    ] = None
    given_input: bool = False  # whether perplexity reads the input before the output
    compute: ComputeOptions = AUTO

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        return cls(**{name: value for name, value in values.items() if value is not None})

    def as_options(self) -> dict[str, Any]:
        return super().as_options() | {metric: getattr(self, metric) or None for metric in DEFAULT_JUDGES}

    def ready_for(self, metrics: Sequence[str]) -> Steps[Self]:
        """With the usual model for each of those metrics that has none."""
        models: dict[str, Any] = {
            metric: getattr(self, metric) or usual * (metric in metrics)
            for metric, usual in DEFAULT_JUDGES.items()
        }
        yield from map(ModelNeeded, filter(None, models.values()))
        return replace(self, **models)

    def only(self, metric: str) -> "Judges":
        """Without what does not bear on that metric, so that a change to another leaves it equal."""
        return Judges(
            layer=self.layer if metric == "bertscore" else None,
            given_input=self.given_input and metric == "perplexity",
            compute=self.compute,
            **{metric: getattr(self, metric)},
        )
