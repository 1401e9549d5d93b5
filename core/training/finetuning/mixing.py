"""Which task each step of a multi-task run trains, and on which examples."""

import math
from collections.abc import Sequence
from typing import Generic

import numpy as np

from core.jobs.events import T

# A task's share of the steps follows its size, raised to this power.
MIXINGS = {"proportional": 1.0, "square root": 0.5, "equal": 0.0}
_STREAM = 3  # of the seed; the stepper has those below


class Mixture(Generic[T]):
    """Each step goes to the task that is furthest behind its share. A task has epochs of its own."""

    def __init__(self, items: Sequence[Sequence[T]], mixing: str, size: int, seed: int) -> None:
        self._items, self._size, self._seed = items, size, seed
        self.batches = [math.ceil(len(own) / size) for own in items]
        weights = np.array(self.batches, float) ** MIXINGS[mixing]
        self._shares, self._taken = weights / weights.sum(), np.zeros(len(items), int)
        self._turns: list[
            tuple[int, int]
        ] = []  # of each step: its task, and how many steps that task had before

    def batch(self, step: int) -> list[T]:
        while len(self._turns) < step:
            task = int((self._shares * (len(self._turns) + 1) - self._taken).argmax())
            self._turns.append((task, int(self._taken[task])))
            self._taken[task] += 1
        task, earlier = self._turns[step - 1]
        epoch, index = divmod(earlier, self.batches[task])
        order = np.random.default_rng([self._seed, _STREAM, task, epoch]).permutation(len(self._items[task]))
        return [self._items[task][each] for each in order[index * self._size : (index + 1) * self._size]]
