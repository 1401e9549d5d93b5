"""Unpadding, as in ModernBERT: an encoder's blocks see only the real tokens, and only attention pads them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from core.nn.attention import Attention
from core.nn.blocks import Stack
from core.nn.hooks import Site
from core.nn.kernels import is_tracing
from core.nn.passes import Pass, rows_at


class Grid(NamedTuple):
    shape: tuple[int, int]  # rows, length
    places: Tensor  # of each real token, in the flattened grid

    @classmethod
    def of(cls, attention_mask: Tensor) -> Self:
        return cls(
            (attention_mask.shape[0], attention_mask.shape[1]), attention_mask.flatten().nonzero().squeeze(1)
        )

    def gather(self, x: Tensor) -> Tensor:
        """[rows, length, width] -> [real tokens, width]"""
        return rows_at(x, self.places)

    def spread(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(self.shape[0] * self.shape[1], x.shape[-1])
        return padded.index_copy_(0, self.places, x).view(*self.shape, -1)

    def find(self, places: Tensor) -> Tensor:
        """Where the tokens at these places lie once gathered."""
        return torch.searchsorted(self.places, places)


@dataclass(frozen=True, kw_only=True)
class UnpaddedPass(Pass):
    """Its activations are [real tokens, width]."""

    grid: Grid  # where the real tokens lie in the batch

    def hook(self, site: Site, layer: int, x: Tensor) -> Tensor:
        """Hooks always see the whole batch, with its padding."""
        if x.ndim == 2 and self.is_hooked(site):
            return self.grid.gather(super().hook(site, layer, self.grid.spread(x)))
        return super().hook(site, layer, x)


class UnpaddedEncoder(Stack):
    def run_blocks(self, x: Tensor, shared: Pass, layers: range) -> Tensor:
        # On a GPU, finding the real tokens would make the host wait for the device.
        if shared.mask is None or not x.is_cpu or is_tracing():
            return super().run_blocks(x, shared, layers)
        grid = Grid.of(shared.mask[:, 0, 0])
        wanted = None if shared.wanted is None else grid.find(shared.wanted)
        unpadded = UnpaddedPass(shared.stack, shared.hooks, shared.mask, wanted=wanted, grid=grid)
        x = super().run_blocks(grid.gather(x), unpadded, layers)
        return grid.spread(x) if wanted is None else x


class UnpaddedAttention(Attention):
    def split_heads(self, x: Tensor, shared: Pass) -> Tensor:
        padded = shared.grid.spread(x) if isinstance(shared, UnpaddedPass) else x
        return super().split_heads(padded, shared)

    def join_heads(self, heads: Tensor, shared: Pass) -> Tensor:
        joined = super().join_heads(heads, shared)
        return shared.grid.gather(joined) if isinstance(shared, UnpaddedPass) else joined
