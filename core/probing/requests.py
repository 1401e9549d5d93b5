"""The request and events of filling masks."""

from dataclasses import dataclass

from core.jobs.errors import check_range
from core.jobs.events import Event, Job
from core.probing.passage import Passage
from core.text.tokens import Token


@dataclass(frozen=True)
class FillMaskRequest:
    model: str
    passage: Passage
    top: int = 5
    candidates: tuple[str, ...] = ()
    device: str = "auto"

    def __post_init__(self) -> None:
        check_range("top", self.top, 1, 1_000_000)

    def run(self) -> Job:
        from core.probing.fill_mask import fill_mask

        yield from fill_mask(self)


@dataclass(frozen=True)
class Blank:
    position: int  # among the tokens
    typed: bool  # written as [MASK], so nothing was there before


@dataclass(frozen=True)
class Cloze(Event):
    """A passage as one model reads it. A hidden token keeps its own id here."""

    passage: Passage
    tokens: tuple[Token, ...]
    segments: tuple[int, ...]
    blanks: tuple[Blank, ...]


@dataclass(frozen=True)
class Prediction:
    id: int
    piece: str  # as the vocabulary stores it
    label: str
    probability: float
    rank: int
    filling: str | None  # what to write in the mask's place; None for a special token or part of a character


@dataclass(frozen=True)
class CandidateScore:
    text: str
    pieces: tuple[str, ...]
    log_probability: float


@dataclass(frozen=True)
class MaskResult:
    token: Token
    predictions: tuple[Prediction, ...]
    original: Prediction | None  # the token that was hidden
    candidates: tuple[CandidateScore, ...] = ()


@dataclass(frozen=True)
class MasksFilled(Event):
    passage: Passage
    masks: tuple[MaskResult, ...]
