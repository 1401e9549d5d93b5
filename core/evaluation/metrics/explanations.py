"""What a few outputs matched in their references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.jobs.events import Event
from core.text.tokens import Span


@dataclass(frozen=True, eq=False)
class Alignment:
    strengths: NDArray[np.float32]  # [output, reference]
    output: Sequence[str]
    reference: Sequence[str]
    precision_and_recall: tuple[float, float] | None = None  # None: these are equal words, and not cosines


@dataclass(frozen=True)
class Explanation:
    values: Mapping[str, float]
    in_output: Sequence[Span]
    in_references: Sequence[Sequence[Span]]
    alignment: Alignment | None


@dataclass(frozen=True)
class Explained(Event):
    outputs: tuple[Explanation, ...]
