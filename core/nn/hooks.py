"""Hooks read or change activations at named sites. They belong to one request, not to the shared model."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection
from enum import StrEnum
from typing import Literal, TypeAlias

from torch import Tensor

StackName: TypeAlias = Literal["encoder", "decoder"]


class Site(StrEnum):
    """Activations are [batch, length, width] unless it says otherwise."""

    INPUT = "input"  # what the first block reads
    # The next three are reached only in a pass that also hooks the weights. Fused attention has none.
    QUERIES = "queries"  # [batch, heads, length, head_width], after any rotation; of cross-attention too
    KEYS = "keys"
    SCORES = "attention scores"  # as the weights, before the softmax
    WEIGHTS = "attention weights"  # [batch, heads, queries, keys]
    HEADS = "heads"  # [batch, heads, length, head_width], before the output projection
    ATTENTION = "attention"  # after the output projection
    CROSS_WEIGHTS = "cross-attention weights"
    CROSS_HEADS = "cross-attention heads"
    CROSS_ATTENTION = "cross-attention"
    FEED_FORWARD = "feed-forward"
    RESIDUAL = "residual"  # the residual stream after a block


class Hook(ABC):
    sites: Collection[Site]

    @abstractmethod
    def __call__(self, stack: StackName, site: Site, layer: int, x: Tensor) -> Tensor:
        """The activation that the model goes on with. Layers count from 0."""


class Recorder(Hook):
    """`recorder["encoder", Site.WEIGHTS]` has one tensor for each block."""

    def __init__(self, *sites: Site) -> None:
        self.sites = sites
        self._seen: defaultdict[tuple[StackName, Site], list[Tensor]] = defaultdict(list)

    def __call__(self, stack: StackName, site: Site, layer: int, x: Tensor) -> Tensor:
        self._seen[stack, site].append(x)
        return x

    def __getitem__(self, key: tuple[StackName, Site]) -> list[Tensor]:
        return self._seen[key]

    def hidden_states(self, stack: StackName) -> list[Tensor]:
        """The first block's input, and each block's output before any final norm."""
        return self[stack, Site.INPUT] + self[stack, Site.RESIDUAL]


HIDDEN_STATES = (Site.INPUT, Site.RESIDUAL)


class Edit(Hook):
    """Replaces the activation at one site of one block, as ablation and patching do."""

    def __init__(self, stack: StackName, site: Site, layer: int, change: Callable[[Tensor], Tensor]) -> None:
        self.sites, self._place, self._change = (site,), (stack, layer), change

    def __call__(self, stack: StackName, site: Site, layer: int, x: Tensor) -> Tensor:
        return self._change(x) if (stack, layer) == self._place else x


class Resume(Hook):
    """Skips the blocks before `layer`, whose output is known to be `state`. A change cannot reach back."""

    sites = ()

    def __init__(self, stack: StackName, layer: int, state: Tensor) -> None:
        self.stack, self.layer, self.state = stack, layer, state

    def __call__(self, stack: StackName, site: Site, layer: int, x: Tensor) -> Tensor:
        return x
