"""BERT's choice of tokens to predict: 15%, of which 80% are masked, 10% swapped and 10% kept."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from core.jobs.errors import ClozelabError
from core.jobs.options import HasOptions, Option

_SPAN = "The mean length of a span. The usual is 3.8 words for SpanBERT, and 3 tokens for T5."


class Shown(IntEnum):
    """What the model sees in place of a token that it must predict."""

    MASK = 0
    RANDOM = 1
    KEPT = 2


@dataclass(frozen=True)
class Corruption(HasOptions):
    rate: Annotated[float, Option("The share of the tokens that the model must predict.", 0.01, 0.9)] = 0.15
    shares: Annotated[
        tuple[float, float, float],
        Option("Of those, the shares that are masked, made random and kept.", 0, 1),
    ] = (0.8, 0.1, 0.1)
    span: Annotated[float | None, Option(_SPAN, 1, 10, unset="usual")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.shares) != len(Shown):
            raise ClozelabError("shares needs three numbers: masked, random and kept.")
        if abs(sum(self.shares) - 1) > 1e-9:
            raise ClozelabError("The shares of masked, random and kept tokens must add up to 1.")

    def budget(self, count: int) -> int:
        """How many of `count` tokens are chosen: at least one."""
        return min(count, max(1, round(self.rate * count)))

    def draw(self, count: int, generator: np.random.Generator) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Which of `count` tokens are chosen, at least one, and how each is shown."""
        chosen = self.budget(count)
        positions = np.sort(generator.choice(count, chosen, replace=False))
        return positions, generator.choice(len(Shown), chosen, p=self.shares)
