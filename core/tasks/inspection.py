"""How a file was read for a task."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from core.data.examples import LabelledData
from core.jobs.requests import Result
from core.jobs.tables import Rows
from core.tasks.registry import TASKS


@dataclass(frozen=True)
class Inspection(Result):
    data: LabelledData = field(compare=False)
    task: str
    examples: int
    labels: dict[str, int]
    columns: dict[str, str | bool | None]
    unused_columns: list[str]
    layout: str
    encoding: str | None
    separator: str | None
    documents: str | None
    json_keys = (
        "examples labels preview duplicates columns unused_columns layout encoding separator documents"
    )

    @classmethod
    def of(cls, data: LabelledData, task: str) -> Self:
        found = data.found
        columns = {"text": found.text, "pair": found.pair, "label": found.label, "header": found.header}
        how = data.layout, found.encoding, found.separator, found.documents
        return cls(data, task, len(data.examples), data.label_counts, columns, list(data.unused), *how)

    @property
    def preview(self) -> Rows:
        return list(map(TASKS[self.task].form.preview, self.data.examples[:5]))

    @cached_property
    def duplicates(self) -> int:
        return TASKS[self.task].form.duplicates(self.data.examples)[0]

    @cached_property
    def rows(self) -> Rows:
        return list(map(TASKS[self.task].form.preview, self.data.examples))
