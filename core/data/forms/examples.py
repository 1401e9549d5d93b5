"""Examples of any task as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from core.data.files.tables import Table
from core.data.forms.columns import Columns
from core.jobs.events import Event, Job, Notice
from core.jobs.wording import counted, listed

Form: TypeAlias = Literal["classes", "numbers", "texts", "tags", "answers", "plain"]
UNKNOWN = "\ue000"  # stands in a text for the model's own unknown token


class Example(NamedTuple):
    text: str  # for question answering, the question
    label: str = ""  # a class, a number or a target text
    pair: str | None = None  # a second text, or the question's context
    words: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    answers: tuple[tuple[int, int], ...] = ()  # spans of the context; none if it has no answer
    line: int = 0

    @property
    def target(self) -> str:
        """What the model should give, as text."""
        if self.answers and self.pair:
            return self.pair[slice(*self.answers[0])]
        return " ".join(self.tags) or self.label


@dataclass(frozen=True)
class TableRead(Event):
    """Comes before the columns are chosen, so that the user can choose them if detection fails."""

    table: Table


@dataclass(frozen=True, eq=False)
class LabelledData(Event):
    path: Path
    form: Form
    examples: tuple[Example, ...]
    columns: Columns = field(default_factory=Columns)  # as they were found
    label_counts: dict[str, int] = field(default_factory=dict)
    table: Table | None = None  # if each example is one of its rows


def files_of(source: Path) -> tuple[Path, ...]:
    """The one file, or the two of parallel text given as SOURCE,TARGET."""
    name = str(source)
    if "," not in name or source.exists():
        return (source,)
    splits = [(Path(name[:at]), Path(name[at + 1 :])) for at, mark in enumerate(name) if mark == ","]
    return next((pair for pair in splits if pair[0].is_file()), (source,))


def source_name(source: Path) -> str:
    return " and ".join(path.name for path in files_of(source))


def report_skipped(path: Path, lines: Sequence[int], why: str) -> Job:
    if lines:
        yield Notice(
            f"{source_name(path)}: skipped {counted(len(lines), 'row')} {why} (line {listed(lines)})."
        )
