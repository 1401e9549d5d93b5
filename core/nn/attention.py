"""Attention: each token takes a weighted mean of the others' values."""

from collections.abc import Callable

import torch
from torch import Tensor

from core.nn.fast_paths import attend, fused_attention, has_failed
from core.nn.hooks import Site
from core.nn.kernels import attention
from core.nn.layers import Linear, Norm, Packable, drop_out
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
        self._head_counts = [heads, heads // group, heads // group]

    @property
    def is_plain(self) -> bool:
        """Its keys and values are one matrix product each, and its scores have nothing added."""
        return (
            (type(self), type(self.positions)) == (Attention, Positions)
            and type(self.key) is type(self.value) is Linear
            and self.group == 1
            and not self.key_norm
        )

    def forward(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        def project(part: Callable[[Tensor], Tensor]) -> Tensor:
            return self._heads(shared.project(part, x, layer), shared)

        if self.packed and not x.requires_grad:
            queries, keys, values = project(self.packed).split_with_sizes(self._head_counts, 1)
        else:
            queries, keys, values = map(project, (self.query, self.key, self.value))
        if self.query_norm and self.key_norm:
            queries, keys = self.query_norm(queries), self.key_norm(keys)
        queries, keys = self.positions.rotate(queries, keys, shared)
        if shared.cache:
            keys, values = shared.cache.extend(layer, keys, values)
        return self._attend(queries, keys, values, shared, layer)

    def mask(self, queries: Tensor, keys: Tensor, shared: Pass) -> Tensor | None:
        """Where each query may look, or a bias to add to its scores."""
        return self.positions.mask(queries.shape[2], keys.shape[2], shared)

    def fused(self, queries: Tensor, keys: Tensor, values: Tensor, shared: Pass, dropout: float) -> Tensor:
        mask = self.mask(queries, keys, shared)
        if self.group == 1:
            return attention(queries, keys, values, mask, dropout, self.scale)
        # The heads that share a key become more queries of one head. CUDA does not fuse groups under a mask.
        shape = queries.shape
        if mask is not None and mask.shape[-2] > 1:
            mask = mask.tile(self.group, 1)
        queries = queries.reshape(shape[0], keys.shape[1], -1, shape[3])
        return attention(queries, keys, values, mask, dropout, self.scale).reshape(shape)

    def _heads(self, x: Tensor, shared: Pass) -> Tensor:
        """-> [batch, heads, length, head_width]"""
        padded = shared.attention_grid.spread(x) if shared.attention_grid else x
        return padded.view(*padded.shape[:2], -1, self.head_width).transpose(1, 2)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, shared: Pass, layer: int) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        # The fused kernel never forms the weights, and only CUDA's has a dropout that always works.
        if (
            (shared.hooks and shared.is_hooked(self.weights_site))
            or (dropout and not queries.is_cuda)
            or (not queries.is_cpu and has_failed(fused_attention(queries.device.type)))
        ):
            mask = self.mask(queries, keys, shared)
            if self.group > 1:
                keys, values = (part.repeat_interleave(self.group, 1) for part in (keys, values))
            queries, keys = shared.hook(Site.QUERIES, layer, queries), shared.hook(Site.KEYS, layer, keys)
            scores = queries @ keys.transpose(-1, -2) * self.scale
            if mask is not None:
                scores = scores + (torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask)
            weights = shared.hook(
                self.weights_site, layer, shared.hook(Site.SCORES, layer, scores).softmax(-1)
            )
            mixed = drop_out(weights, dropout) @ values
        else:
            mixed = self.fused(queries, keys, values, shared, dropout)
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
        return self._attend(queries, keys, values, shared, layer)

    def mask(self, queries: Tensor, keys: Tensor, shared: Pass) -> Tensor | None:
        return shared.memory_mask


class LocalAttention(Attention):
    """A token looks only `reach` tokens to each side, so a long text costs no more for each token."""

    reach: int
    _STRIP = 128  # queries

    def mask(self, queries: Tensor, keys: Tensor, shared: Pass) -> Tensor | None:
        length = queries.shape[2]
        if length <= self.reach + 1:
            return shared.mask
        return self._near(slice(0, length), slice(0, length), shared.mask, queries.device)

    def fused(self, queries: Tensor, keys: Tensor, values: Tensor, shared: Pass, dropout: float) -> Tensor:
        """A strip of queries at a time, with only the keys that it can reach."""
        length, strips = queries.shape[2], []
        if length <= 2 * (self._STRIP + self.reach):
            return super().fused(queries, keys, values, shared, dropout)
        for start in range(0, length, self._STRIP):
            own = slice(start, min(length, start + self._STRIP))
            seen = slice(max(0, start - self.reach), min(length, own.stop + self.reach))
            mask = self._near(own, seen, shared.mask, queries.device)
            strips.append(
                attend(queries[:, :, own], keys[:, :, seen], values[:, :, seen], mask, dropout, self.scale)
            )
        return torch.cat(strips, 2)

    def _near(self, own: slice, seen: slice, allowed: Tensor | None, device: torch.device) -> Tensor:
        queries, keys = (torch.arange(each.start, each.stop, device=device) for each in (own, seen))
        distance = (queries[:, None] - keys).abs()
        if allowed is None:
            return distance <= self.reach
        allowed = allowed[:, :, own if allowed.shape[2] > 1 else slice(None), seen]
        # Padding sees itself, since a softmax over nothing is NaN.
        return ((distance <= self.reach) & allowed) | (distance == 0)
