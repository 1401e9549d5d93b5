"""Multi-head attention (Vaswani et al. 2017): each token takes a weighted mean of the tokens' values."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from core.nn.hooks import Site
from core.nn.layers import Linear, Norm, drop_out
from core.nn.passes import Pass
from core.nn.positions import Positions


class Attention(nn.Module):
    """Self-attention: Concat(head₁, …, headₕ) Wᴼ, where each head is softmax(Q Kᵀ / √d) V."""

    weights_site, heads_site, output_site = Site.WEIGHTS, Site.HEADS, Site.ATTENTION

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
        head_norm: Callable[[], Norm] | None = None,  # for each head's query and key
    ) -> None:
        super().__init__()
        inner = heads * head_width
        self.query = Linear(width, inner, bias=bias)
        self.key = Linear(width, inner // group, bias=bias)
        self.value = Linear(width, inner // group, bias=bias)
        self.output = Linear(inner, width, bias=output_bias)
        self.query_norm: Norm | None = head_norm() if head_norm else None
        self.key_norm: Norm | None = head_norm() if head_norm else None
        self.positions = positions or Positions()
        self.heads, self.group, self.head_width, self.dropout = heads, group, head_width, dropout
        self.scale: float = head_width**-0.5 if scaled else 1.0

    def forward(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        queries, keys, values = self.queries_keys_values(x, shared, layer)
        heads = shared.hook(self.heads_site, layer, self.attend(queries, keys, values, shared, layer))
        return shared.hook(self.output_site, layer, self.output(self.join_heads(heads, shared)))

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, shared: Pass, layer: int) -> Tensor:
        """Scaled dot-product attention. Each argument is [batch, heads, length, head_width]."""
        mask = self.mask(queries, keys, shared)
        if self.group > 1:  # grouped-query attention
            keys, values = (each.repeat_interleave(self.group, 1) for each in (keys, values))
        queries, keys = shared.hook(Site.QUERIES, layer, queries), shared.hook(Site.KEYS, layer, keys)
        scores = queries @ keys.transpose(-1, -2) * self.scale
        if mask is not None:
            scores = scores + (torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask)
        weights = shared.hook(Site.SCORES, layer, scores).softmax(-1)
        return drop_out(shared.hook(self.weights_site, layer, weights), self.dropout * self.training) @ values

    def queries_keys_values(self, x: Tensor, shared: Pass, layer: int) -> Sequence[Tensor]:
        queries, keys, values = (self.split_heads(each, shared) for each in self.project(x))
        if self.query_norm and self.key_norm:
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        queries, keys = self.positions.rotate(queries, keys, shared)
        if shared.cache:
            keys, values = shared.cache.extend(layer, keys, values)
        return queries, keys, values

    def project(self, x: Tensor) -> Sequence[Tensor]:
        return self.query(x), self.key(x), self.value(x)

    def mask(self, queries: Tensor, keys: Tensor, shared: Pass) -> Tensor | None:
        """Where each query may look, or a bias to add to its scores."""
        return self.positions.mask(queries.shape[2], keys.shape[2], shared)

    def split_heads(self, x: Tensor, shared: Pass) -> Tensor:
        """[batch, length, heads × head_width] -> [batch, heads, length, head_width]"""
        return x.view(*x.shape[:2], -1, self.head_width).transpose(1, 2)

    def join_heads(self, heads: Tensor, shared: Pass) -> Tensor:
        return heads.transpose(1, 2).flatten(2)


class CrossAttention(Attention):
    """The decoder's queries against the encoder's keys and values."""

    weights_site, heads_site, output_site = Site.CROSS_WEIGHTS, Site.CROSS_HEADS, Site.CROSS_ATTENTION

    def queries_keys_values(self, x: Tensor, shared: Pass, layer: int) -> Sequence[Tensor]:
        cached = shared.cache.memory if shared.cache else {}
        if layer not in cached:
            keys, values = (self.split_heads(each(shared.memory), shared) for each in (self.key, self.value))
            cached[layer] = keys, values
        # Rows that continue the same prompt share one copy.
        keys, values = (each.expand(x.shape[0], -1, -1, -1) for each in cached[layer])
        return self.split_heads(self.query(x), shared), keys, values

    def mask(self, queries: Tensor, keys: Tensor, shared: Pass) -> Tensor | None:
        return shared.memory_mask


class LocalAttention(Attention):
    """Sliding-window attention: a token looks only `reach` tokens to each side."""

    reach: int

    def mask(self, queries: Tensor, keys: Tensor, shared: Pass) -> Tensor | None:
        length = queries.shape[2]
        if length <= self.reach + 1:
            return shared.mask
        return self.window_mask(slice(0, length), slice(0, length), shared.mask, queries.device)

    def window_mask(self, queries: slice, keys: slice, mask: Tensor | None, device: torch.device) -> Tensor:
        """That part of `mask`, without the keys that are out of reach."""
        rows, columns = (torch.arange(each.start, each.stop, device=device) for each in (queries, keys))
        distance = (rows[:, None] - columns).abs()
        if mask is None:
            return distance <= self.reach
        mask = mask[:, :, queries if mask.shape[2] > 1 else slice(None), keys]
        # Padding sees itself, since a softmax over nothing is NaN.
        return ((distance <= self.reach) & mask) | (distance == 0)
