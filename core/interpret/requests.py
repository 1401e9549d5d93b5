"""The requests and events of looking inside a model."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.jobs.events import Event, Job
from core.probing.requests import PassageRequest
from core.storage.compute import AUTO, Compute

Floats: TypeAlias = NDArray[np.float32]


@dataclass(frozen=True)
class ShapeRequest:
    model: str
    compute: Compute = AUTO

    def run(self) -> Job:
        from core.interpret.shape import describe_shape

        yield from describe_shape(self)


@dataclass(frozen=True)
class Part:
    name: str
    parameters: int
    detail: str = ""


@dataclass(frozen=True)
class Stack:
    title: str
    blocks: int
    block: tuple[Part, ...]  # the layers of one block, in the order in which they run


@dataclass(frozen=True)
class Shape(Event):
    facts: tuple[tuple[str, str], ...]
    parts: tuple[Part, ...]  # every parameter is in exactly one
    embeddings: tuple[Part, ...]
    stacks: tuple[Stack, ...]
    heads: tuple[Part, ...]


class InputRequest(PassageRequest):
    def run(self) -> Job:
        from core.interpret.inputs import input_parts

        yield from input_parts(self)


@dataclass(frozen=True, eq=False)
class InputParts(Event):
    labels: tuple[str, ...]
    parts: dict[str, Floats]  # "token", "segment" and "position": [tokens, width]
    absent: dict[str, str]  # why the model lacks a part
    total: Floats


@dataclass(frozen=True, kw_only=True)
class AttentionRequest(PassageRequest):
    by_word: bool = False
    output: str = ""  # what an encoder-decoder's decoder reads; by default, its own greedy answer
    mean_of_heads: bool = False

    def run(self) -> Job:
        from core.interpret.attention import attend

        yield from attend(self)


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


@dataclass(frozen=True)
class SensesRequest:
    model: str
    word: str
    text: str  # a sentence on each line
    compute: Compute = AUTO

    def run(self) -> Job:
        from core.interpret.senses import compare_senses

        yield from compare_senses(self)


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
