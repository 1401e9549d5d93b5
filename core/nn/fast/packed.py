"""Layers whose weights are packed: laid out in advance for a CPU's kernel, or quantised."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from core.nn.attention import Attention
from core.nn.blocks import FeedForward, Stack
from core.nn.eight_bits import sparing_threads
from core.nn.kernels import Product
from core.nn.layers import Linear
from core.nn.passes import Pass

_FEW_TOKENS = 256


class Packed(nn.Module):
    packed: Product  # the plain weights then have a shape, and no values

    def needs_plain(self, x: Tensor) -> bool:
        """A packed product has no gradient."""
        if x.requires_grad:
            assert not any(each.is_meta for each in self.parameters()), "gradients need `with_plain_weights`"
        return x.requires_grad


class PackedLinear(Packed, Linear):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) if self.needs_plain(x) else self.packed(x)


class PackedAttention(Packed, Attention):
    """Queries, keys and values come from one product."""

    def project(self, x: Tensor) -> Sequence[Tensor]:
        if self.needs_plain(x):
            return super().project(x)
        width = self.heads * self.head_width
        return self.packed(x).split_with_sizes([width, width // self.group, width // self.group], -1)


class PackedGatedFeedForward(Packed, FeedForward):
    """The gate and the up projection come from one product."""

    def expand(self, x: Tensor) -> Tensor:
        if self.needs_plain(x):
            return super().expand(x)
        gate, up = self.packed(x).chunk(2, -1)
        return self.activation(gate) * up


class InPlaceGelu(FeedForward):
    """GELU overwrites a block's widest tensor, which then needs no twin in fresh memory."""

    def expand(self, x: Tensor) -> Tensor:
        result: Tensor = super().expand(x) if x.requires_grad else torch.ops.aten.gelu_.default(self.up(x))
        return result


class CompactStack(Stack):
    """With few tokens, the work between two 8-bit products is too small for torch's threads."""

    def run_blocks(self, x: Tensor, shared: Pass, layers: range) -> Tensor:
        with sparing_threads() if x.numel() <= _FEW_TOKENS * x.shape[-1] else nullcontext():
            return super().run_blocks(x, shared, layers)
