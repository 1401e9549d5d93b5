"""How attention learns the order of the tokens. By itself it treats them as a set."""

import math

import torch
from torch import Tensor

from core.nn.layers import Embedding
from core.nn.passes import Pass


class Positions:
    """Attention does nothing: a position embedding was added to each token's input vector."""

    name, explanation = "Learned", "it adds a learned vector to each token's embedding"

    def rotate(self, queries: Tensor, keys: Tensor, shared: Pass) -> tuple[Tensor, Tensor]:
        return queries, keys

    def mask(self, new: int, total: int, shared: Pass) -> Tensor | None:
        """For the last `new` of `total` tokens: where they may look, or a bias to add to their scores."""
        return shared.mask


class Rotary(Positions):
    """Rotary embeddings (RoPE): each pair of a head's dimensions turns by an angle that grows with position.

    A query's product with a key then depends only on the distance between them.
    """

    name, explanation = "Rotary", "it rotates each query and key by an angle that grows with the position"

    def __init__(self, frequencies: Tensor) -> None:
        """The angle that each pair turns for one step in position. Any further dimensions do not turn."""
        self._frequencies = frequencies

    def rotate(self, queries: Tensor, keys: Tensor, shared: Pass) -> tuple[Tensor, Tensor]:
        if self not in shared.computed:
            self._frequencies = self._frequencies.to(queries.device)
            positions = shared.positions
            if positions is None:
                positions = torch.arange(queries.shape[2], device=queries.device)[None]
            angles = positions[:, None, :, None] * self._frequencies
            cosines, sines = angles.cos(), angles.sin()
            shared.computed[self] = torch.cat([cosines, cosines], -1), torch.cat([-sines, sines], -1)
        cosines, sines = shared.computed[self]
        return _rotated(queries, cosines, sines), _rotated(keys, cosines, sines)


def rotary_frequencies(base: float, dimensions: int) -> Tensor:
    frequencies: Tensor = 1 / base ** (torch.arange(0, dimensions, 2) / dimensions)
    return frequencies


def _rotated(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    """Dimension i is paired with the one half-way along: (a, b) -> (a cos - b sin, b cos + a sin)."""
    turned = cosines.shape[-1]
    if turned < x.shape[-1]:
        return torch.cat([_rotated(x[..., :turned], cosines, sines), x[..., turned:]], -1)
    return torch.addcmul(x * cosines, x.roll(turned // 2, -1), sines)


class RelativeBias(Positions):
    """T5's relative position bias: each head adds a learned number to a score, by the tokens' distance."""

    name, explanation = "Relative", "it adds a learned bias to attention, by the distance between two tokens"

    def __init__(self, table: Embedding, max_distance: int, *, both_ways: bool) -> None:
        """The table is [buckets, heads]."""
        self.table, self.max_distance, self.both_ways = table, max_distance, both_ways

    def mask(self, new: int, total: int, shared: Pass) -> Tensor:
        if self not in shared.computed:
            keys = torch.arange(total, device=self.table.weight.device)
            queries = keys[total - new :] if shared.positions is None else shared.positions[0]
            bias = self.table(self.bucket(keys - queries[:, None])).permute(2, 0, 1)[None]
            bias = bias if shared.mask is None else torch.where(shared.mask, bias, -torch.inf)
            # CUDA fuses attention only if each row of the bias is contiguous. Only a clone makes sure.
            shared.computed[self] = bias.clone(memory_format=torch.contiguous_format)
        result: Tensor = shared.computed[self]
        return result

    def bucket(self, offset: Tensor) -> Tensor:
        """Near distances have a bucket each; far ones share buckets that widen logarithmically."""
        buckets = len(self.table.weight) // (2 if self.both_ways else 1)
        distance = offset.abs() if self.both_ways else (-offset).clamp(min=0)
        near = buckets // 2
        share = torch.log(distance.clamp(min=1) / near) / math.log(self.max_distance / near)
        far = (near + (share * (buckets - near)).long()).clamp(max=buckets - 1)
        bucket = torch.where(distance < near, distance, far)
        return bucket + buckets * (offset > 0) if self.both_ways else bucket
