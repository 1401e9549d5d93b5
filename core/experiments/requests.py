"""The requests and events of transfer experiments."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.data.catalogue import fetch_source
from core.experiments.design import Design
from core.experiments.findings import review
from core.experiments.store import Store
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job
from core.storage.compute import AUTO, Compute
from core.storage.runs import Run
from core.training.requests import Control


@dataclass(frozen=True)
class ExperimentRequest:
    """Runs what is not yet done, and ends with the `Findings`."""

    design: Design
    compute: Compute = AUTO

    @property
    def title(self) -> str:
        return self.design.title

    def run(self, control: Control | None = None) -> Job:
        from core.experiments.running import run_experiment

        yield from run_experiment(self, control or Control())


@dataclass(frozen=True)
class StageBegun(Event):
    """The steps and validations that follow are this run's."""

    stage: str
    seed: int
    title: str
    steps: int
    history: Sequence[Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class CurvesRead(Event):
    design: Design
    histories: Mapping[tuple[str, int], Sequence[Mapping[str, Any]]]  # by stage and seed


def look_up(design: Design) -> Job:
    findings, histories = review(design), {}
    yield findings
    for key, state in findings.runs.items():
        with suppress(ClozelabError, OSError):
            histories[key] = Run.open(state.folder).metrics()
    yield CurvesRead(design, histories)
    Store(design).check_data()


def start_over(design: Design) -> Job:
    Store(design).delete()
    yield from look_up(design)


def fetch_sources(design: Design) -> Job:
    for source in design.sources:
        yield from fetch_source(source)


@dataclass(frozen=True)
class CostRequest:
    of: ExperimentRequest

    def run(self) -> Job:
        from core.experiments.cost import cost

        yield from cost(self.of)


@dataclass(frozen=True)
class Cost(Event):
    seconds: Mapping[str, float]  # of one run of each stage, with its tests
    disk: int
    sizes: Sequence[tuple[int, int, int]]  # of each data set: training, validation, test


@dataclass(frozen=True)
class MapRequest:
    """Test texts as one arm's first model saw them, before and after its training."""

    design: Design
    stage: str
    data: tuple[int, ...]
    compute: Compute = AUTO

    def run(self) -> Job:
        from core.experiments.maps import draw_maps

        yield from draw_maps(self)


class Projection(NamedTuple):
    points: NDArray[np.float32]  # [texts, 2]
    same_class: float  # the share of points whose nearest neighbour has their class
    same_set: float


@dataclass(frozen=True, eq=False)
class Mapped(Event):
    texts: Sequence[str]
    classes: Sequence[str]
    sets: Sequence[str]
    before: Projection
    after: Projection
