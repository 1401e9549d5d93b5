"""What using a trained model finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from core.data.examples import Example
from core.data.files.cells import as_it_was
from core.jobs.events import Event
from core.jobs.requests import Result
from core.jobs.tables import Rows

NO_LABEL = "(no label)"  # the other side of a confusion, where a label was missed or added


@dataclass(frozen=True)
class Outcome:
    """What a model made of one example."""

    example: Example
    predicted: str
    badness: float = 0.0  # the worst mistakes have the most
    right: bool = True
    confidence: float | None = None
    bars: Sequence[tuple[str, float]] = ()  # probabilities, largest first
    spans: Sequence[tuple[int, int, str]] = ()  # entities in the text, or the answer in the context
    confusions: Sequence[tuple[str, str]] = ()  # expected and predicted, for the example or for each word
    labels: Sequence[str] | None = None  # a multi-label model's probable ones, or the tag of each word
    differences: tuple[str, str] | None = None  # expected and predicted, where the whole would be too long


@dataclass(frozen=True)
class Output:
    """How predictions are written."""

    file: Path | None = None
    top: int = 1  # labels for each text
    formula_guard: bool = True


@dataclass(frozen=True)
class Predicted(Result):
    examples: int
    out: Path | None
    names: Sequence[str]  # the input's columns, and then the predictions'
    cells: Sequence[Sequence[str | float | None]]
    added: int  # how many of the columns are the predictions'

    @property
    def json_keys(self) -> str:
        return "examples" if self.out else "examples rows"

    @cached_property
    def rows(self) -> Rows:
        """Each row of the input, with its `prediction`."""
        return [
            dict(
                zip(
                    self.names,
                    [*map(str, row[: -self.added]), *map(as_it_was, row[-self.added :])],
                    strict=True,
                )
            )
            for row in self.cells
        ]


@dataclass(frozen=True)
class Tried(Event):
    """Sent again as more words are weighed."""

    outcome: Outcome
    # For the text and the pair: each word, and how much the answer loses without it.
    words: Sequence[Sequence[tuple[int, int]]]
    support: dict[tuple[int, int], float]  # by the text's and the word's number
