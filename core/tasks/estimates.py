"""A model's score on new data: measured on examples that neither trained it nor chose it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from core.storage.converting import from_json
from core.tasks.spec import metric_figure, metric_text

TEST_FILE, HELD_OUT, CROSS_VALIDATION = "test file", "held-out examples", "cross-validation"
_WHERE = {
    TEST_FILE: "on {:,} test examples",
    HELD_OUT: "on {:,} held-out examples",
    CROSS_VALIDATION: "by cross-validation on {:,} examples",
}


@dataclass(frozen=True)
class Estimate:
    metric: str
    value: float
    interval: list[float] | None  # 95%; None if the examples are too few for one
    examples: int
    method: str

    @classmethod
    def of_run(cls, record: Mapping[str, Any]) -> Self | None:
        stored = record.get("estimate")
        return from_json(stored, cls, f"The run “{record.get('name')}” is damaged") if stored else None

    def __str__(self) -> str:
        ends = " to ".join(metric_figure(self.metric, each) for each in self.interval or ())
        where = _WHERE.get(self.method, "on {:,} examples").format(self.examples)
        return f"{metric_text(self.metric, self.value)} {where}" + f" (95% interval {ends})" * bool(ends)
