"""Attention: each token takes a weighted mean of the others' values."""

import torch
from torch import Tensor
from torch.nn import functional

from core.nn.hooks import Site
from core.nn.layers import Linear, Packable, drop_out
from core.nn.passes import Pass
from core.nn.positions import Positions


class Attention(Packable):
    """softmax(Q Kᵀ / √d) V, in several heads at once. Packed, it makes Q, K and V in one product."""

    weights_site, heads_site = Site.WEIGHTS, Site.HEADS

    def __init__(
        self,
        width: int,
        heads: int,
        head_width: int,
        *,
        positions: Positions | None = None,
        group: int = 1,  # how many query heads share one key and value head
        bias: bool = True,
        output_bias: bool = True,
        scaled: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        inner = heads * head_width
        self.query = Linear(width, inner, bias=bias)
        self.key = Linear(width, inner // group, bias=bias)
        self.value = Linear(width, inner // group, bias=bias)
        self.output = Linear(inner, width, bias=output_bias)
        self.positions = positions or Positions()
        self.group, self.head_width, self.dropout = group, head_width, dropout
        self.scale: float = head_width**-0.5 if scaled else 1.0
        self._head_counts = [heads, heads // group, heads // group]

    def forward(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        if self.packed and not x.requires_grad:
            queries, keys, values = self._heads(self.packed(x), shared).split_with_sizes(self._head_counts, 1)
        else:
            queries, keys, values = (
                self._heads(part(x), shared) for part in (self.query, self.key, self.value)
            )
        queries, keys = self.positions.rotate(queries, keys, shared)
        if shared.cache:
            keys, values = shared.cache.extend(layer, keys, values)
        mask = self.positions.mask(queries.shape[2], keys.shape[2], shared)
        return self._attend(queries, keys, values, mask, shared, layer)

    def _heads(self, x: Tensor, shared: Pass) -> Tensor:
        """-> [batch, heads, length, head_width]"""
        padded = shared.attention_grid.spread(x) if shared.attention_grid else x
        return padded.view(*padded.shape[:2], -1, self.head_width).transpose(1, 2)

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, shared: Pass, layer: int
    ) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        # The fused kernel never forms the weights, and on a CPU it has no dropout.
        if (shared.hooks and shared.is_hooked(self.weights_site)) or (dropout and queries.is_cpu):
            if self.group > 1:
                keys, values = (part.repeat_interleave(self.group, 1) for part in (keys, values))
            scores = queries @ keys.transpose(-1, -2) * self.scale
            if mask is not None:
                scores = scores + (torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask)
            weights = shared.hook(self.weights_site, layer, scores.softmax(-1))
            mixed = drop_out(weights, dropout) @ values
        else:
            mixed = functional.scaled_dot_product_attention(
                queries, keys, values, mask, dropout, scale=self.scale, enable_gqa=self.group > 1
            )
        joined = shared.hook(self.heads_site, layer, mixed).transpose(1, 2).flatten(2)
        result: Tensor = self.output(
            shared.attention_grid.gather(joined) if shared.attention_grid else joined
        )
        return result


class CrossAttention(Attention):
    """The decoder's queries against the encoder's keys and values."""

    weights_site, heads_site = Site.CROSS_WEIGHTS, Site.CROSS_HEADS

    def forward(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        known = shared.cache.memory if shared.cache else {}
        if layer not in known:
            keys, values = (self._heads(part(shared.memory), shared) for part in (self.key, self.value))
            known[layer] = keys, values
        # Rows that continue the same prompt share one copy.
        keys, values = (part.expand(x.shape[0], -1, -1, -1) for part in known[layer])
        queries = self._heads(self.query(x), shared)
        return self._attend(queries, keys, values, shared.memory_mask, shared, layer)
