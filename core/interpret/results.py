"""What looking inside a model finds."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.jobs.events import Event
from core.jobs.requests import Result
from core.jobs.tables import Rows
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
    INDUCTION = "Induction"


@dataclass(frozen=True, eq=False)
class AttentionMap:
    title: str
    queries: tuple[str, ...]
    keys: tuple[str, ...]
    causal: bool
    weights: Floats  # [layers, heads, queries, keys]
    thumbnails: Floats  # the same, shrunk by keeping the largest weight of each patch
    habits: dict[Habit, Floats]  # [layers, heads], from 0 to 1
    part: str = ""  # as in a `Unit`

    def matrix(self, layer: int, head: int) -> Floats:
        """One head's weights, with NaN where it may not look."""
        weights: Floats = self.weights[layer, head]
        return np.where(np.tri(*weights.shape, dtype=np.bool_), weights, np.nan) if self.causal else weights


@dataclass(frozen=True, eq=False)
class Attended(Result):
    """Arrays are [layers, heads, queries, keys]. Only an encoder-decoder has the last three keys."""

    model: str
    maps: tuple[AttentionMap, ...]
    json_keys = "tokens weights output_tokens decoder_weights cross_weights"

    @property
    def tokens(self) -> list[str]:
        return list(self.maps[0].queries)

    @property
    def weights(self) -> Floats:
        return self.maps[0].weights

    @property
    def output_tokens(self) -> list[str] | None:
        return list(self.maps[1].queries) if self.maps[1:] else None

    @property
    def decoder_weights(self) -> Floats | None:
        return self.maps[1].weights if self.maps[1:] else None

    @property
    def cross_weights(self) -> Floats | None:
        return self.maps[2].weights if self.maps[1:] else None

    @property
    def rows(self) -> Rows:
        return [
            {"attention": each.title, "layer": layer + 1, "head": head + 1}
            | {habit.lower(): float(values[layer, head]) for habit, values in each.habits.items()}
            for each in self.maps
            for layer, head in np.ndindex(each.weights.shape[:2])
        ]


@dataclass(frozen=True, eq=False)
class HiddenStates(Result):
    tokens: list[str]
    states: Floats  # [layers + 1, tokens, width]; or, at a site, [layers, tokens, width]
    site: str | None

    @property
    def rows(self) -> Rows:
        first = int(self.site not in (None, "input"))
        return [
            {"token": token} | {f"norm {layer}": float(norm) for layer, norm in enumerate(norms, first)}
            for token, norms in zip(self.tokens, np.linalg.norm(self.states, axis=2).T, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class QueryAndKey(Event):
    query: Floats  # [head_width], after any rotation
    key: Floats
    scale: float
    score: float  # minus infinity, if the query may not look at the key
    weight: float
    keys: int  # that share the softmax

    @property
    def product(self) -> float:
        return float(self.query @ self.key)

    @property
    def bias(self) -> float:
        """What the positions add, in a model that has them in attention."""
        return self.score - self.product * self.scale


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
class Attribution:
    word: str
    occlusion: float | None
    gradients: float | None


@dataclass(frozen=True)
class Influence(Result):
    """What each word adds to one prediction's score. Sent again as more is known."""

    mask: MaskResult
    target: Prediction
    inputs: tuple[Word, ...]
    # None at a word that is itself masked, and where the work has not yet come.
    occlusion: tuple[float | None, ...]
    gradients: tuple[float | None, ...]
    baseline: float  # the score with every word taken away
    against: Prediction | None = None  # the foil
    word: str | None = None  # that gives the target when it is typed in the gap
    evaluations: int = 0  # of the gradient
    settled: bool = False
    json_keys = "answer foil score baseline completeness_error words"

    @property
    def answer(self) -> str:
        return self.target.label

    @property
    def foil(self) -> str | None:
        return self.against.label if self.against else None

    @property
    def words(self) -> list[Attribution]:
        return list(map(Attribution, (each.text for each in self.inputs), self.occlusion, self.gradients))

    @property
    def rows(self) -> Rows:
        return list(map(asdict, self.words))

    @property
    def score(self) -> float:
        """log P(target); or, against a foil, logit(target) − logit(foil)."""
        return self.target.log_probability - (self.against.log_probability if self.against else 0.0)

    @property
    def completeness_error(self) -> float:
        """How far the gradients' shares are from adding up to the whole change."""
        return sum(each or 0.0 for each in self.gradients) - (self.score - self.baseline)

    @property
    def measure(self) -> str:
        target = f"“{self.target.label}”"
        return f"logit({target}) − logit(“{self.against.label}”)" if self.against else f"log P({target})"

    @property
    def summary(self) -> str:
        change = self.score - self.baseline
        said = f"Together the words add {change:+.2f} to {self.measure}."
        total, error = change + self.completeness_error, abs(self.completeness_error)
        checked = f" The shares sum to {total:+.2f} (error {error:.3f}), from {self.evaluations} points."
        return said + checked * bool(self.evaluations)


@dataclass(frozen=True)
class RankedToken:
    token: str
    probability: float
    rank: int | None


def _ranked(predictions: Sequence[Prediction]) -> list[RankedToken]:
    return [RankedToken(each.label, each.probability, each.rank) for each in predictions]


@dataclass(frozen=True)
class LayersRead(Result):
    """The head's prediction from the input vectors, and from the output of each block."""

    per_layer: tuple[tuple[Prediction, ...], ...]
    of_winner: tuple[Prediction, ...]  # the final prediction, at each layer
    original: tuple[Prediction, ...]  # empty for a typed mask
    of_foil: tuple[Prediction, ...] = ()
    json_keys = "layers winner foil"

    @property
    def layers(self) -> list[list[RankedToken]]:
        return list(map(_ranked, self.per_layer))

    @property
    def winner(self) -> list[RankedToken]:
        return _ranked(self.of_winner)

    @property
    def foil(self) -> list[RankedToken] | None:
        return _ranked(self.of_foil) or None

    @property
    def rows(self) -> Rows:
        return [{"layer": number} | asdict(each) for number, own in enumerate(self.layers) for each in own]
