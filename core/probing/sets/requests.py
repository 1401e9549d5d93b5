"""What can be asked about a test set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeAlias

from core.data.probe_sets.items import ProbeSet, SetSource
from core.data.probe_sets.reading import read_set
from core.jobs.events import Job, Steps
from core.jobs.options import Option
from core.jobs.requests import Request, request_for
from core.models.requests import open_model
from core.models.units import Units
from core.probing.sets.results import Fill, Scoring, SetRead
from core.storage.compute import AUTO, Compute, ComputeOptions

if TYPE_CHECKING:
    from core.models.model import Model

ScoringOption: TypeAlias = Annotated[
    Scoring, Option("For an encoder: word-l2r also masks the later pieces of a word.")
]
AblationOption: TypeAlias = Annotated[
    Fill, Option("What a removed head puts out: zero, or its mean over the set.", caption="Set to")
]


def open_set(source: SetSource) -> Job:
    yield SetRead((yield from read_set(source)))


class Subject(NamedTuple):
    """A model, and what is off in it."""

    model: str
    ablate: Units = ()
    fill: Fill = "zero"


def open_subjects(
    subjects: Sequence[Subject], probe_set: ProbeSet, scoring: Scoring, compute: Compute
) -> Steps[list["Model"]]:
    from core.probing.sets.scoring import ablated_for

    models = []
    for name, units, fill in subjects:
        model = yield from open_model(name, compute)
        models.append((yield from ablated_for(model, units, fill, probe_set, scoring)))
    return models


@dataclass(frozen=True)
class ScoreSetRequest(Request):
    subjects: tuple[Subject, ...]
    probe_set: ProbeSet
    scoring: ScoringOption = "word-l2r"
    compute: ComputeOptions = AUTO
    known: tuple[Collection[int], ...] = field(default=(), compare=False)

    def run(self) -> Job:
        models = yield from open_subjects(self.subjects, self.probe_set, self.scoring, self.compute)
        from core.probing.sets.scoring import score_set

        yield from score_set(models, self.probe_set, self.scoring, self.known)


@dataclass(frozen=True)
class ThroughTimeRequest(Request):
    snapshots: tuple[tuple[int, str], ...]
    probe_set: ProbeSet
    scoring: ScoringOption = "word-l2r"
    compute: ComputeOptions = AUTO

    def run(self) -> Job:
        from core.probing.sets.through_time import score_steps

        yield from score_steps(dict(self.snapshots), self.probe_set, self.scoring, self.compute)


OpenSetRequest = request_for(open_set)
