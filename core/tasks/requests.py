"""What can be asked of a trained model."""

from dataclasses import dataclass, field
from pathlib import Path

from core.data.files.sources import Source
from core.data.forms.form import Reading
from core.data.options import ReadOptions
from core.jobs.events import Job
from core.models.requests import on_model
from core.models.units import Units
from core.storage.compute import AUTO, Compute
from core.tasks.registry import TASKS
from core.tasks.results import Output


@dataclass(frozen=True)
class EvaluateRequest:
    model: str
    data: Source
    reading: ReadOptions = field(default_factory=ReadOptions)
    compute: Compute = AUTO
    task: str = "classification"
    prefix: str | None = None  # by default, the one that the model was trained with
    most: int | None = None  # examples, spread evenly over the file
    unseen_only: bool = False  # of a run's own training file, only what it held out
    borrowed: bool = False  # the columns were chosen for another file, so this one may lack them
    ablate: Units = ()

    def run(self) -> Job:
        from core.tasks.applying import evaluate

        reading = Reading.of(self.data, self.reading, borrowed=self.borrowed)
        yield from on_model(
            self,
            evaluate,
            TASKS[self.task],
            reading,
            self.prefix,
            most=self.most,
            unseen_only=self.unseen_only,
        )


@dataclass(frozen=True, kw_only=True)
class PredictRequest(EvaluateRequest):
    out: Path
    top: int = 1
    formula_guard: bool = True

    def run(self) -> Job:
        from core.tasks.applying import predict_file

        reading = Reading.of(self.data, self.reading, borrowed=self.borrowed)
        output = Output(self.out, self.top, self.formula_guard)
        yield from on_model(self, predict_file, TASKS[self.task], reading, self.prefix, output)


@dataclass(frozen=True)
class TryRequest:
    model: str
    text: str
    pair: str | None = None
    compute: Compute = AUTO
    task: str = "classification"
    prefix: str | None = None
    ablate: Units = ()

    def run(self) -> Job:
        from core.tasks.trying import try_text

        yield from on_model(self, try_text, TASKS[self.task], self.text, self.pair, self.prefix)
