"""What text generation finds."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.decoding.strategies import Strategy
from core.decoding.trace import BeamTree, Reasons
from core.jobs.events import Event
from core.jobs.requests import Result
from core.jobs.tables import Rows

Ending: TypeAlias = Literal[
    "end token", "stop string", "token limit", "every token banned", "phrases missing"
]
PHRASES_MISSING = (
    "The search found no text with every required phrase. Allow more tokens, or drop a ban or a stop string."
)


@dataclass(frozen=True)
class Continuation:
    """What one strategy has written so far."""

    ids: tuple[int, ...]
    texts: tuple[str, ...]  # what each token adds; empty for a special token or part of a character
    labels: tuple[str, ...]
    log_probabilities: tuple[float, ...]
    ending: Ending | None
    left_greedy: int | None  # the first token that was not the model's most probable
    continues_prompt: bool  # False for an answer, which stands alone
    offers_chat: bool = False
    tree: BeamTree | None = None
    problem: str = ""  # why its model could not be used
    reasons: Reasons = Reasons()  # noqa: RUF009 - it is a tuple

    @property
    def text(self) -> str:
        return "".join(self.texts)

    @property
    def log_probability(self) -> float:
        return sum(self.log_probabilities)

    @property
    def mean_log_probability(self) -> float:
        return self.log_probability / max(1, len(self.ids))

    @property
    def perplexity(self) -> float:
        return math.exp(-self.mean_log_probability)


@dataclass(frozen=True)
class Written:
    strategy: str
    text: str
    ids: list[int]
    log_probability: float
    ending: Ending | None
    reasons: dict[str, Any]


def _by_name(reasons: Reasons) -> dict[str, Any]:
    found = {
        "contrasts": [[each._asdict() for each in step] for step in reasons.contrasts],
        "drafts": [each._asdict() for each in reasons.drafts],
        "alternatives": [each._asdict() for each in reasons.alternatives],
    }
    return {name: own for name, own in found.items() if own}


@dataclass(frozen=True)
class Generated(Result):
    """Sent again after every step."""

    columns: tuple[Continuation, ...]
    seconds: float  # spent on decoding, without loading or waiting
    names: tuple[str, ...] = ()  # of the strategies
    json_keys = "results seconds"

    @cached_property
    def results(self) -> list[Written]:
        return [
            Written(
                name, each.text, list(each.ids), each.log_probability, each.ending, _by_name(each.reasons)
            )
            for name, each in zip(self.names, self.columns, strict=True)
        ]

    @property
    def rows(self) -> Rows:
        return [
            {name: value for name, value in vars(each).items() if name not in ("ids", "reasons")}
            for each in self.results
        ]


@dataclass(frozen=True)
class Scored(Event):
    model: str
    continuation: Continuation


@dataclass(frozen=True, eq=False)
class StepScores(Event):
    logits: NDArray[np.float32]
    penalised: NDArray[np.float32]
    order: NDArray[np.int64]  # the token ids, most probable first
    labels: tuple[str, ...]  # by id


@dataclass(frozen=True, eq=False)
class Stage:
    """The whole distribution after one filter."""

    name: str
    probabilities: NDArray[np.float64]  # in the order of `StepScores.order`; NaN where cut
    cumulative: NDArray[np.float64]  # over its own tokens, most probable first
    removed: float  # the mass that this filter cut, of what it was given
    entropy: float  # in bits

    @property
    def kept(self) -> int:
        return len(self.cumulative)


@dataclass(frozen=True, eq=False)
class Filtered(Event):
    scores: StepScores
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class Kept:
    """What one strategy keeps of a distribution."""

    strategy: Strategy
    count: int
    mass: float  # of the model's own distribution
    counts: tuple[int, ...]  # in each band of ranks
    chances: tuple[float, ...] | None  # of a draw from each band; None if the strategy weighs them further


@dataclass(frozen=True)
class Band:
    first: int
    last: int
    token: str
    probability: float


@dataclass(frozen=True)
class Truncation:
    strategy: str
    kept: int
    mass: float
    counts: list[int]
    chances: list[float] | None


@dataclass(frozen=True)
class NextToken(Result):
    """One distribution in bands of rank: the first tokens one by one, and then ever more together."""

    edges: tuple[int, ...]  # band i has the ranks from edges[i] up to edges[i + 1], counted from 0
    labels: tuple[str, ...]  # of each band's most probable token
    masses: tuple[float, ...]
    kept: tuple[Kept, ...]
    templated_prompt: str  # all that the model read of the prompt, with the special tokens
    names: tuple[str, ...] = ()  # of the strategies
    json_keys = "bands strategies templated_prompt"

    @property
    def bands(self) -> list[Band]:
        return list(map(Band, (edge + 1 for edge in self.edges), self.edges[1:], self.labels, self.masses))

    @property
    def strategies(self) -> list[Truncation]:
        return [
            Truncation(name, each.count, each.mass, list(each.counts), list(each.chances or ()) or None)
            for name, each in zip(self.names, self.kept, strict=True)
        ]

    @property
    def rows(self) -> Rows:
        return [{"strategy": each.strategy, "kept": each.kept, "mass": each.mass} for each in self.strategies]


@dataclass(frozen=True)
class SampleSet:
    samples: tuple[Continuation, ...]
    likelihood: float  # the mean log-probability of all their tokens
    diversity: float  # distinct-2 over all of them together
    own_diversity: tuple[float, ...]  # each one's part in that


@dataclass(frozen=True)
class Sampled(Event):
    """Sent again as each column is done."""

    sets: tuple[SampleSet, ...]
