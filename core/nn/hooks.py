"""Opt-in recording of what happens inside a forward pass. It belongs to one request, not to the model."""

from collections import defaultdict
from typing import Literal, TypeAlias

from torch import Tensor

Activation: TypeAlias = Literal["hidden", "attention", "cross_attention"]
Stack: TypeAlias = Literal["encoder", "decoder"]


class Capture:
    """`capture["encoder", "attention"]` has one tensor for each block.

    "hidden" has one more: the first block's input, and then each block's output before any final norm.
    """

    def __init__(self, *wanted: Activation) -> None:
        self._wanted = wanted
        self._seen: defaultdict[tuple[Stack, Activation], list[Tensor]] = defaultdict(list)

    def wants(self, activation: Activation) -> bool:
        return activation in self._wanted

    def record(self, stack: Stack, activation: Activation, value: Tensor) -> None:
        if self.wants(activation):
            self._seen[stack, activation].append(value)

    def __getitem__(self, key: tuple[Stack, Activation]) -> list[Tensor]:
        return self._seen[key]
