"""What looking inside a model finds."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.jobs.events import Event
from core.probing.results import MaskResult, Prediction

Floats: TypeAlias = NDArray[np.float32]


@dataclass(frozen=True)
class Part:
    name: str
    parameters: int
    detail: str = ""


@dataclass(frozen=True)
class StackShape:
    title: str
    blocks: int
    block: tuple[Part, ...]  # the layers of one block, in the order in which they run
    side_by_side: bool  # whether those layers all read the block's input


@dataclass(frozen=True)
class Shape(Event):
    facts: tuple[tuple[str, str], ...]
    parts: tuple[Part, ...]  # every parameter is in exactly one
    embeddings: tuple[Part, ...]
    stacks: tuple[StackShape, ...]
    heads: tuple[Part, ...]
    about: str  # how it differs from BERT or GPT-2


@dataclass(frozen=True, eq=False)
class InputParts(Event):
    labels: tuple[str, ...]
    parts: dict[str, Floats]  # "token", "segment" and "position": [tokens, width]
    absent: dict[str, str]  # why the model lacks a part
    total: Floats


class Habit(StrEnum):
    PREVIOUS = "Previous token"
    NEXT = "Next token"
    ITSELF = "Same token"
    FIRST = "First token"
    SEPARATOR = "[SEP]"
    SPREAD = "Spread"


@dataclass(frozen=True, eq=False)
class AttentionMap:
    title: str
    queries: tuple[str, ...]
    keys: tuple[str, ...]
    causal: bool
    weights: Floats  # [layers, heads, queries, keys]
    thumbnails: Floats  # the same, shrunk by keeping the largest weight of each patch
    habits: dict[Habit, Floats]  # [layers, heads], from 0 to 1

    def matrix(self, layer: int, head: int) -> Floats:
        """One head's weights, with NaN where it may not look."""
        weights: Floats = self.weights[layer, head]
        return np.where(np.tri(*weights.shape, dtype=np.bool_), weights, np.nan) if self.causal else weights


@dataclass(frozen=True, eq=False)
class Attended(Event):
    model: str
    maps: tuple[AttentionMap, ...]


@dataclass(frozen=True, eq=False)
class Senses(Event):
    """The stages are: the static vector, the first block's input, and each block's output."""

    contexts: tuple[str, ...]  # a few words around each use
    vectors: Floats  # [stages, uses, width]
    similarities: Floats  # [stages, uses, uses]
    to_static: Floats  # [stages, uses]
    points: Floats  # [stages, uses, 2]
    explained: Floats  # [stages]: the share of the variance that the points keep
    neighbours: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Word:
    text: str
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Influence(Event):
    """What each word adds to the log-probability of one prediction. Sent again as more is known."""

    mask: MaskResult
    target: Prediction
    words: tuple[Word, ...]
    # None at a word that is itself masked, and where the work has not yet come.
    occlusion: tuple[float | None, ...]
    gradients: tuple[float | None, ...]
    baseline: float  # the log-probability with every other word masked too
    evaluations: int = 0  # of the gradient
    settled: bool = False


@dataclass(frozen=True)
class LayersRead(Event):
    """The head's prediction from the input vectors, and from the output of each block."""

    layers: tuple[tuple[Prediction, ...], ...]
    winner: tuple[Prediction, ...]  # the final prediction, at each layer
    original: tuple[Prediction, ...]  # empty for a typed mask
