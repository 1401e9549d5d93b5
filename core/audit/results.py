"""What an audit of labelled data finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.data.examples import Example, LabelledData
from core.jobs.events import Event

AUDITED_TASKS = ("classification", "multilabel")
NEAR = 0.95  # the cosine from which two texts are near-duplicates


class Suspect(NamedTuple):
    place: int  # among the file's examples
    probability: float  # of its label; of several, that of the least likely yes or no
    suggestions: Sequence[tuple[str, ...]]  # what its labels could be, the most probable first


class NearDuplicate(NamedTuple):
    first: Example
    second: Example  # in a leak, the validation example
    similarity: float

    @property
    def conflicts(self) -> bool:
        return self.first.label != self.second.label


@dataclass(frozen=True, eq=False)
class Audited(Event):
    data: LabelledData
    checksum: str
    vectors: NDArray[np.floating]
    suspects: Sequence[Suspect]  # every example that the model can read, the most suspect first
    duplicates: Sequence[NearDuplicate]  # within the file
    leaks: Sequence[NearDuplicate]  # between training and validation


@dataclass(frozen=True, eq=False)
class Mapped(Event):
    points: NDArray[np.floating]  # [examples, 2]; NaN for a text that the model cannot read
