"""BERT's choice of tokens to predict: 15%, of which 80% are masked, 10% swapped and 10% kept."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from core.jobs.errors import ClozelabError, check_range


class Shown(IntEnum):
    """What the model sees in place of a token that it must predict."""

    MASK = 0
    RANDOM = 1
    KEPT = 2


@dataclass(frozen=True)
class Corruption:
    rate: float = 0.15
    shares: tuple[float, float, float] = (0.8, 0.1, 0.1)  # in the order of Shown
    span: float | None = None  # the mean length, for objectives that hide spans; by default their own

    def __post_init__(self) -> None:
        check_range("The rate", self.rate, 0.01, 0.9)
        for share in self.shares:
            check_range("A share of masked, random or kept tokens", share, 0, 1)
        if abs(sum(self.shares) - 1) > 1e-9:
            raise ClozelabError("The shares of masked, random and kept tokens must add up to 1.")
        if self.span is not None:
            check_range("The span length", self.span, 1, 10)

    def budget(self, count: int) -> int:
        """How many of `count` tokens are chosen: at least one."""
        return min(count, max(1, round(self.rate * count)))

    def draw(self, count: int, generator: np.random.Generator) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Which of `count` tokens are chosen, at least one, and how each is shown."""
        chosen = self.budget(count)
        positions = np.sort(generator.choice(count, chosen, replace=False))
        return positions, generator.choice(len(Shown), chosen, p=self.shares)
