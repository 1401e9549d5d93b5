"""What can be asked about a test set."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from core.data.probe_sets.items import ProbeSet, SetSource
from core.data.probe_sets.reading import read_set
from core.jobs.events import Job
from core.models.requests import open_model
from core.models.units import Units
from core.probing.sets.results import Fill, Scoring, SetRead
from core.storage.compute import AUTO, Compute


def open_set(source: SetSource) -> Job:
    yield SetRead((yield from read_set(source)))


class Subject(NamedTuple):
    """A model, and what is off in it."""

    model: str
    ablate: Units = ()
    fill: Fill = "zero"


@dataclass(frozen=True)
class ScoreSetRequest:
    subjects: tuple[Subject, ...]
    probe_set: ProbeSet
    scoring: Scoring = "word-l2r"
    compute: Compute = AUTO
    known: tuple[Collection[int], ...] = field(default=(), compare=False)

    def run(self) -> Job:
        from core.probing.sets.scoring import ablated_for, score_set

        models = []
        for name, units, fill in self.subjects:
            model = yield from open_model(name, self.compute)
            models.append((yield from ablated_for(model, units, fill, self.probe_set, self.scoring)))
        yield from score_set(models, self.probe_set, self.scoring, self.known)


@dataclass(frozen=True)
class ThroughTimeRequest:
    snapshots: tuple[tuple[int, str], ...]
    probe_set: ProbeSet
    scoring: Scoring = "word-l2r"
    compute: Compute = AUTO

    def run(self) -> Job:
        from core.probing.sets.through_time import score_steps

        yield from score_steps(dict(self.snapshots), self.probe_set, self.scoring, self.compute)
