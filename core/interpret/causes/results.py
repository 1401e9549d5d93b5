"""What interventions find."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from core.data.probe_sets.items import SetKind
from core.jobs.events import Event
from core.models.units import Units

PatchSite: TypeAlias = Literal["heads", "residual", "feed-forward"]
PATCH_SITES: tuple[PatchSite, ...] = ("heads", "residual", "feed-forward")
CONTROLS = 20
FEWEST_TO_JUDGE = 10  # items in the second half
MOST_ITEMS = 2000  # for a map of heads, which holds each one's activations


@dataclass(frozen=True, eq=False)
class EffectMap:
    part: str  # as in a `Unit`
    title: str
    columns: tuple[str, ...]  # the heads' numbers, or the tokens
    effects: NDArray[np.float64]  # [layers, columns]; NaN where the work has not yet come


@dataclass(frozen=True, eq=False)
class Patched(Event):
    """Sent again after each layer. `clean` and `corrupt` are logit(answer) − logit(foil)."""

    site: PatchSite
    tokens: tuple[str, str]  # the answer and the foil, as the model spells them there
    clean: float
    corrupt: float
    maps: tuple[EffectMap, ...]
    seconds: float = 0.0


class SetScore(NamedTuple):
    margin: float  # the mean, in nats
    accuracy: float  # NaN for plain sentences


@dataclass(frozen=True, eq=False)
class HeadsRanked(Event):
    """Sent again as more is known. The maps are of one half of the set, and the scores of the other."""

    kind: SetKind
    halves: tuple[int, int]  # items
    maps: tuple[EffectMap, ...]  # the change in the mean margin when each head is off
    choices: int = 0  # how many of the controls differ
    chosen: Units = ()  # the most harmful to remove comes first
    intact: SetScore | None = None
    without: SetScore | None = None
    controls: tuple[SetScore, ...] = ()  # each without as many heads, chosen at random

    @property
    def as_harmful(self) -> int:
        """How many of the controls do as much harm as the chosen heads."""
        return sum(each.margin <= self.without.margin for each in self.controls) if self.without else 0


class Guess(NamedTuple):
    label: str
    probability: float
    other: float  # its probability in the other model


@dataclass(frozen=True)
class SwitchedOff(Event):
    """The top tokens of the intact model, and of the one with some units off."""

    parts: tuple[tuple[str, str, int, int], ...]  # name, title, layers and heads
    intact: tuple[Guess, ...]
    ablated: tuple[Guess, ...]
    units: Units
