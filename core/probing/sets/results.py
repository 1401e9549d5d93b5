"""What scoring a test set finds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from core.data.probe_sets.items import ProbeSet
from core.jobs.events import Event

Scoring: TypeAlias = Literal["word-l2r", "original"]
SCORINGS: tuple[Scoring, ...] = ("word-l2r", "original")
Fill: TypeAlias = Literal["zero", "mean"]  # what takes the place of a unit that is off
FILLS: tuple[Fill, ...] = ("zero", "mean")


class Words(NamedTuple):
    texts: tuple[str, ...]
    log_probabilities: tuple[float, ...]  # each is the sum over the word's pieces


class ItemScore(NamedTuple):
    log_probabilities: tuple[float, ...] = ()  # of each sentence, or of the best accepted answer
    words: tuple[Words, ...] = ()  # of each sentence
    rank: int | None = None  # of the best accepted answer that is one token
    has_unknown: bool = False  # a word was scored as the unknown token
    problem: str = ""  # why it has no score, worded to follow “3 items”
    in_windows: bool = False  # it is longer than the model's context


@dataclass(frozen=True, eq=False)
class SetRead(Event):
    probe_set: ProbeSet


@dataclass(frozen=True, eq=False)
class ItemsScored(Event):
    """Only the new scores, so that a long job's events stay small."""

    model: int  # its place among those that were given
    places: tuple[int, ...]
    scores: tuple[ItemScore, ...]


class Estimate(NamedTuple):
    """Accuracy; or, for plain sentences, bits a word. The interval is of 95%."""

    items: int
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class StepScored(Event):
    step: int
    overall: Estimate
    groups: dict[str, Estimate]
