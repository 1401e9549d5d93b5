"""The requests and events of text generation."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.decoding.strategies import DEFAULT_STRATEGIES, Strategy
from core.decoding.trace import BeamTree
from core.jobs.errors import MAX_SEED, check_range
from core.jobs.events import Event, Job
from core.storage.compute import AUTO, Compute

MAX_NEW_TOKENS = 100_000
Ending: TypeAlias = Literal["end token", "stop string", "token limit", "every token banned"]


@dataclass(frozen=True)
class GenerateRequest:
    model: str
    prompt: str
    strategies: tuple[Strategy, ...] = DEFAULT_STRATEGIES
    max_new_tokens: int = 64
    min_new_tokens: int = 0
    seed: int = 0
    compute: Compute = AUTO
    chat: bool = False  # for each model that has a chat template
    system: str = ""
    trees: bool = False  # record what each beam considered, and greedy's path beside it
    lenient: bool = False  # a column whose model cannot be used says so, and the others go on

    def __post_init__(self) -> None:
        check_range("max-new-tokens", self.max_new_tokens, 1, MAX_NEW_TOKENS)
        check_range("min-new-tokens", self.min_new_tokens, 0, self.max_new_tokens)
        check_range("The seed", self.seed, 0, MAX_SEED)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(strategy.model or self.model for strategy in self.strategies))

    def run(self) -> Job:
        from core.decoding.generate import generate

        yield from generate(self)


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
class Generated(Event):
    """Sent after every step. The last one is the result."""

    columns: tuple[Continuation, ...]
    seconds: float  # spent on decoding, without loading or waiting


@dataclass(frozen=True)
class ScoreRequest:
    """A continuation that someone else wrote, under the model of `column`, which has one strategy."""

    column: GenerateRequest
    text: str

    def run(self) -> Job:
        from core.decoding.scoring import score_text

        yield from score_text(self)


@dataclass(frozen=True)
class Scored(Event):
    model: str
    continuation: Continuation


@dataclass(frozen=True)
class StepRequest:
    """The scores that a column had after `written`. They are worked out again, since no trace keeps them."""

    column: GenerateRequest
    written: tuple[int, ...]

    def run(self) -> Job:
        from core.decoding.inspection import score_step

        yield from score_step(self)


@dataclass(frozen=True, eq=False)
class StepScores(Event):
    logits: NDArray[np.float32]
    penalised: NDArray[np.float32]
    order: NDArray[np.int64]  # the token ids, most probable first
    label: Callable[[int], str]


@dataclass(frozen=True)
class FilterRequest:
    scores: StepScores
    strategy: Strategy

    def run(self) -> Job:
        from core.decoding.inspection import apply_filters

        yield from apply_filters(self)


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
class SamplesRequest:
    """Sample i of a column is what the column writes with the seed raised by i."""

    columns: tuple[GenerateRequest, ...]
    count: int
    known: tuple["SampleSet | None", ...] = field(default=(), compare=False)  # need not be drawn again

    def run(self) -> Job:
        from core.decoding.samples import draw_samples

        yield from draw_samples(self)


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
