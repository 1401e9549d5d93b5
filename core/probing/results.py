"""What the masking jobs find."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from core.jobs.events import Event
from core.jobs.requests import Result
from core.jobs.tables import Rows
from core.probing.cloze import Cloze, Gap
from core.probing.passage import Passage
from core.text.tokens import Span

Side: TypeAlias = Literal["left", "right", "both"]
SIDES: tuple[Side, ...] = ("left", "right", "both")


@dataclass(frozen=True)
class Prediction:
    """A token, or the tokens of a word or span."""

    ids: tuple[int, ...]
    pieces: tuple[str, ...]  # as the vocabulary stores them
    label: str
    log_probability: float
    rank: int | None  # unknown for several tokens that the search did not reach
    filling: str | None  # what to write in the mask's place; None for a special token or part of a character

    @property
    def probability(self) -> float:
        return math.exp(self.log_probability)


@dataclass(frozen=True)
class CandidateScore:
    text: str
    pieces: tuple[str, ...]
    labels: tuple[str, ...]
    log_probability: float


@dataclass(frozen=True)
class MaskResult:
    gap: Gap
    predictions: tuple[Prediction, ...]
    original: Prediction | None  # what was hidden
    candidates: tuple[CandidateScore, ...] = ()


@dataclass(frozen=True)
class JointFilling:
    parts: tuple[tuple[Span, Prediction], ...]
    log_probability: float


@dataclass(frozen=True)
class PredictedToken:
    id: int
    ids: list[int]  # T5 fills a mask with several tokens
    token: str
    text: str | None
    probability: float


@dataclass(frozen=True)
class Candidate:
    text: str
    pieces: list[str]
    log_probability: float


@dataclass(frozen=True)
class Mask:
    predictions: list[PredictedToken]
    candidates: list[Candidate]


@dataclass(frozen=True)
class MasksFilled(Result):
    cloze: Cloze
    per_mask: tuple[MaskResult, ...]
    json_keys = "masks"

    @cached_property
    def masks(self) -> list[Mask]:
        return [
            Mask(
                [
                    PredictedToken(
                        each.ids[0], list(each.ids), "".join(each.pieces), each.filling, each.probability
                    )
                    for each in mask.predictions
                ],
                [Candidate(each.text, list(each.pieces), each.log_probability) for each in mask.candidates],
            )
            for mask in self.per_mask
        ]

    @property
    def rows(self) -> Rows:
        return [
            {"mask": number, "rank": rank, "token": token, "probability": probability}
            for number, mask in enumerate(self.per_mask, 1)
            for rank, token, probability in (
                *((each.rank, each.label, each.probability) for each in mask.predictions),
                *((None, each.text, math.exp(each.log_probability)) for each in mask.candidates),
            )
        ]


@dataclass(frozen=True)
class JointlyFilled(Event):
    passage: Passage
    fillings: tuple[JointFilling, ...]
    original_log_probability: float | None = None


@dataclass(frozen=True)
class CandidatesScored(Event):
    passage: Passage
    gap: Gap
    scores: tuple[CandidateScore, ...]  # best first


@dataclass(frozen=True)
class Compared(Event):
    """Sent again as each model answers."""

    passage: Passage
    words: tuple[Span, ...]
    pieces: tuple[tuple[tuple[str, ...], ...], ...]  # [model][word]
    gaps: tuple[Span, ...]
    chosen: Span
    models: tuple[str, ...]
    masks: tuple[MaskResult | None, ...] = ()  # for the chosen gap; None if a model has no token there


@dataclass(frozen=True)
class SidesCompared(Event):
    cloze: Cloze
    masks: tuple[MaskResult, ...]  # in the order of SIDES


@dataclass(frozen=True)
class WordScore:
    log_probability: float
    pieces: int
    expected: str  # the model's own choice for the first piece


@dataclass(frozen=True)
class Surprise(Event):
    """Sent again as more words are scored."""

    passage: Passage
    words: tuple[Span, ...]
    scores: tuple[WordScore, ...]  # of the first words
    unknown: frozenset[int]  # words that the model cannot spell, whose scores are only the unknown token's

    @property
    def pseudo_perplexity(self) -> float:
        known = [score for index, score in enumerate(self.scores) if index not in self.unknown]
        return math.exp(-sum(score.log_probability for score in known) / sum(score.pieces for score in known))


@dataclass(frozen=True)
class NextSentence(Event):
    is_next: float
    swapped: float  # the same, with B first
