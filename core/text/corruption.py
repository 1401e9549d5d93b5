"""BERT's choice of tokens to predict: 15%, of which 80% are masked, 10% swapped and 10% kept."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Shown(IntEnum):
    """What the model sees in place of a token that it must predict."""

    MASK = 0
    RANDOM = 1
    KEPT = 2


@dataclass(frozen=True)
class Corruption:
    rate: float = 0.15
    shares: tuple[float, float, float] = (0.8, 0.1, 0.1)  # in the order of Shown

    def draw(self, count: int, generator: np.random.Generator) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Which of `count` tokens are chosen, at least one, and how each is shown."""
        chosen = min(count, max(1, round(self.rate * count)))
        positions = np.sort(generator.choice(count, chosen, replace=False))
        return positions, generator.choice(len(Shown), chosen, p=self.shares)
