"""What an experiment reports as it is planned, run and looked at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.experiments.design import Design
from core.jobs.events import Event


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


@dataclass(frozen=True)
class Cost(Event):
    seconds: Mapping[str, float]  # of one run of each stage, with its tests
    disk: int
    sizes: Sequence[tuple[int, int, int]]  # of each data set: training, validation, test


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
