"""What an export is asked for, and what it gives."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from core.data.forms.form import Reading
from core.jobs.requests import Result
from core.jobs.tables import Rows
from core.jobs.wording import counted, file_size
from core.tasks.spec import agreement_figure, metric_figure, metric_title

FORMATS = ("onnx", "transformers")
FILE = "model.onnx"


class Wanted(NamedTuple):
    folder: Path
    format: str
    is_compact: bool = False
    data: Reading | None = None  # to measure it on


@dataclass(frozen=True)
class Exported(Result):
    file: Path
    largest_difference: float | None = None  # of the 32-bit graph, from Clozelab's own answers
    bytes: int = 0
    milliseconds: float | None = None  # for one text
    agreement: float | None = None  # of the 8-bit graph with the 32-bit one

    @property
    def rows(self) -> Rows:
        return [
            {"file": path.name, "bytes": path.stat().st_size} for path in sorted(self.file.parent.iterdir())
        ]


@dataclass(frozen=True)
class Size:
    """One way to ship a model."""

    model: str
    name: str
    precision: str
    score: float | None
    agreement: float  # with the first
    bytes: int
    milliseconds: float


@dataclass(frozen=True)
class Sizes(Result):
    """Sent again as it grows."""

    sizes: list[Size]
    metric: str | None  # None if no examples were left that the model never met
    examples: int
    are_training_texts: bool = False
    is_number: bool = False
    json_keys = "sizes metric examples are_training_texts"

    @property
    def rows(self) -> Rows:
        return [asdict(each) for each in self.sizes]

    @property
    def headings(self) -> tuple[str, ...]:
        score = [metric_title(self.metric)] if self.metric else []
        return "Model", "Weights", *score, "Agreement", "Size", "ms for a text"

    def cells(self, size: Size) -> tuple[str, ...]:
        score = [metric_figure(self.metric, size.score)] if self.metric and size.score is not None else []
        bits = "8-bit" if size.precision == "compact" else "32-bit"
        return (
            size.name,
            bits,
            *score,
            agreement_figure(size.agreement, is_number=self.is_number),
            file_size(size.bytes),
            f"{size.milliseconds:.2f}",
        )

    @property
    def about(self) -> str:
        if self.metric:
            return f"In ONNX Runtime, on {counted(self.examples, 'test example')}."
        texts = measured_texts(self.examples, are_seen=self.are_training_texts)
        return f"On {texts}. For scores, give a test file."


def measured_texts(count: int, *, are_seen: bool) -> str:
    return (
        counted(count, "training text") + " (new ones will agree less)"
        if are_seen
        else counted(count, "text")
    )
