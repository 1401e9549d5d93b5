"""Quality against diversity: a point for each system, and one for the references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from core.evaluation.comparison import Comparison
from core.evaluation.metrics.definitions import Judges, Measure, Measured, Metric
from core.evaluation.metrics.rouge import words_of
from core.evaluation.requests import MeasureRequest
from core.evaluation.statistics.resampling import Interval, interval
from core.evaluation.writing.names import swept_value
from core.jobs.events import Event, Job, Notice, Progress, Steps
from core.jobs.options import Group
from core.jobs.requests import Request
from core.jobs.wording import distinct_names
from core.text.ngrams import ngrams

REPETITION = Metric(
    "repetition", "Repetition", "The share of runs of four words that came earlier in the same text.", 3, 0
)


class Estimate(NamedTuple):
    value: float
    interval: Interval | None


@dataclass(frozen=True)
class TradePoint:
    system: str
    curve: str  # the strategy, without the swept setting
    value: float | None  # of the swept setting
    estimates: Mapping[str, Estimate]  # by metric
    texts: Sequence[str | None]
    is_reference: bool = False


@dataclass(frozen=True, eq=False)
class TradeOff(Event):
    comparison: Comparison
    setting: str  # that was swept, if any
    metrics: Mapping[str, Metric]
    points: tuple[TradePoint, ...]


def repetition_of(texts: Sequence[str | None]) -> Measure:
    """A text of fewer than four words is left out."""
    statistics = np.full((len(texts), 2), np.nan)
    for index, text in enumerate(texts):
        if grams := ngrams(words_of(text or ""), 4):
            statistics[index] = len(grams) - len(set(grams)), len(grams)
    return Measure.of(statistics)


@dataclass(frozen=True)
class TradeOffRequest(Request):
    comparison: Comparison
    measured: tuple[Measured, ...]  # of the systems
    judges: Annotated[Judges, Group()]  # for the references' perplexity

    def run(self) -> Job:
        found = {
            system: {REPETITION.key: repetition_of(texts)}
            | {each.metric.key: each.by_system[system] for each in self.measured}
            for system, texts in self.comparison.outputs.items()
        }
        texts, name = dict(self.comparison.outputs), distinct_names([*found, "references"])[-1]
        references = [next(iter(item.references), None) for item in self.comparison.items]
        if any(references):
            texts[name], found[name] = references, (yield from self._measure(references))
        points = []
        for system, measures in found.items():
            yield Progress("Resampling")
            curve, _, value = swept_value(system) or (system, "", None)
            estimates = {
                key: Estimate(each.value, interval(each))
                for key, each in measures.items()
                if np.isfinite(each.value)
            }
            points.append(TradePoint(system, curve, value, estimates, texts[system], system == name))
        setting = next((swept[1] for swept in map(swept_value, found) if swept), "")
        metrics = {each.key: each for each in (REPETITION, *(each.metric for each in self.measured))}
        yield TradeOff(self.comparison, setting, metrics, tuple(points))

    def _measure(self, references: Sequence[str | None]) -> Steps[dict[str, Measure]]:
        """The references' own scores, on the metrics that need no reference."""
        alone = replace(self.comparison, outputs={"": references})
        found = {REPETITION.key: repetition_of(references)}
        for event in MeasureRequest(alone, self.judges.only("perplexity"), overlap=False).run():
            if isinstance(event, Measured):
                found[event.metric.key] = event.by_system[""]
            else:
                yield (
                    replace(event, text=f"For the references: {event.text}")
                    if isinstance(event, Notice)
                    else event
                )
        return found
