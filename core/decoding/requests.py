"""The request and events of text generation."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from core.decoding.strategies import DEFAULT_STRATEGIES, Strategy
from core.jobs.errors import MAX_SEED, check_range
from core.jobs.events import Event, Job

MAX_NEW_TOKENS = 100_000
Ending: TypeAlias = Literal["end token", "token limit"]


@dataclass(frozen=True)
class GenerateRequest:
    model: str
    prompt: str
    strategies: tuple[Strategy, ...] = DEFAULT_STRATEGIES
    max_new_tokens: int = 64
    min_new_tokens: int = 0
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        check_range("max-new-tokens", self.max_new_tokens, 1, MAX_NEW_TOKENS)
        check_range("min-new-tokens", self.min_new_tokens, 0, self.max_new_tokens)
        check_range("The seed", self.seed, 0, MAX_SEED)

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

    @property
    def text(self) -> str:
        return "".join(self.texts)

    @property
    def log_probability(self) -> float:
        return sum(self.log_probabilities)


@dataclass(frozen=True)
class Generated(Event):
    """Sent after every step. The last one is the result."""

    columns: tuple[Continuation, ...]
    continues_prompt: bool  # False for an encoder-decoder, whose output stands alone
    seconds: float  # spent on decoding, without loading or waiting
