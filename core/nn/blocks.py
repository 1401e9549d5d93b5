"""The Transformer block that every architecture is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.models.config import ModelConfig
from core.nn.cache import KeyValueCache
from core.nn.hooks import Activation, Capture, Stack
from core.nn.layers import Linear, Norm, Packable, activation, drop_out
from core.nn.unpadding import Grid


@dataclass(frozen=True)
class Rotation:
    """Rotary positions: each pair of a head's dimensions turns by an angle that grows with the position.

    A query's product with a key then depends only on the distance between them.
    """

    cosines: Tensor  # [batch or 1, 1, length, head_width / 2]
    sines: Tensor

    def turn(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return torch.cat(
            [first * self.cosines - second * self.sines, second * self.cosines + first * self.sines], -1
        )


@dataclass(frozen=True)
class Pass:
    """What the blocks of one forward pass share.

    A mask is [batch, heads, queries, keys] or broadcasts to it: True where attention may look, or a bias.
    """

    stack: Stack
    mask: Tensor | None = None
    capture: Capture | None = None
    cache: KeyValueCache | None = None
    grid: Grid | None = None  # if padding is left out: where the real tokens lie in the batch
    attention_grid: Grid | None = None  # and where they lie for attention, which `mask` is for
    memory: Tensor | None = None  # the encoder's output
    memory_mask: Tensor | None = None
    rotation: Rotation | None = None
    wanted: Tensor | None = None  # places in the flattened batch, if only their outputs are needed


def padding_mask(real: Tensor | None) -> Tensor | None:
    return None if real is None else real[:, None, None, :]


def causal_mask(new: int, total: int, real: Tensor | None, device: torch.device) -> Tensor | None:
    """Each of the last `new` of `total` tokens sees itself and the real tokens before it."""
    if new == 1:
        return padding_mask(real)
    keys = torch.arange(total, device=device)
    queries = keys[total - new :, None]
    if real is None:
        return keys <= queries
    # Padding sees itself, since a softmax over nothing is NaN.
    return ((keys <= queries) & real[:, None, None, :]).logical_or(keys == queries)


class Attention(Packable):
    """softmax(Q Kᵀ / √d) V, in several heads at once. Packed, it makes Q, K and V in one product."""

    def __init__(self, config: ModelConfig, block: int) -> None:
        super().__init__()
        inner = config.heads * config.head_width
        bias = config.bias if config.query_key_value_bias is None else config.query_key_value_bias
        self.query = Linear(config.width, inner, bias=bias)
        self.key = Linear(config.width, inner // config.head_group, bias=bias)
        self.value = Linear(config.width, inner // config.head_group, bias=bias)
        self.group = config.head_group
        self._head_counts = [config.heads, *[config.heads // config.head_group] * 2]
        self.output = Linear(inner, config.width, bias=config.bias)
        self.block = block
        self.head_width = config.head_width
        self.scale: float = config.head_width**-0.5 if config.scale_attention else 1.0
        self.dropout = config.attention_dropout

    def forward(self, x: Tensor, shared: Pass) -> Tensor:
        if self.packed and not x.requires_grad:
            queries, keys, values = self._heads(self.packed(x), shared).split_with_sizes(self._head_counts, 1)
        else:
            queries, keys, values = (
                self._heads(part(x), shared) for part in (self.query, self.key, self.value)
            )
        if shared.rotation:
            queries, keys = shared.rotation.turn(queries), shared.rotation.turn(keys)
        if shared.cache:
            keys, values = shared.cache.extend(self.block, keys, values)
        return self._attend(queries, keys, values, shared.mask, shared, "attention")

    def _heads(self, x: Tensor, shared: Pass) -> Tensor:
        """-> [batch, heads, length, head_width]"""
        padded = shared.attention_grid.spread(x) if shared.attention_grid else x
        return padded.view(*padded.shape[:2], -1, self.head_width).transpose(1, 2)

    def _attend(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        mask: Tensor | None,
        shared: Pass,
        name: Activation,
    ) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        # The fused kernel never forms the weights, and on a CPU it has no dropout.
        if (shared.capture and shared.capture.wants(name)) or (dropout and queries.is_cpu):
            if self.group > 1:
                keys, values = (part.repeat_interleave(self.group, 1) for part in (keys, values))
            scores = queries @ keys.transpose(-1, -2) * self.scale
            if mask is not None:
                scores = scores + (torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask)
            weights = scores.softmax(-1)
            if shared.capture:
                shared.capture.record(shared.stack, name, weights)
            mixed = drop_out(weights, dropout) @ values
        else:
            mixed = functional.scaled_dot_product_attention(
                queries, keys, values, mask, dropout, scale=self.scale, enable_gqa=self.group > 1
            )
        joined = mixed.transpose(1, 2).flatten(2)
        result: Tensor = self.output(
            shared.attention_grid.gather(joined) if shared.attention_grid else joined
        )
        return result


class CrossAttention(Attention):
    """The decoder's queries against the encoder's keys and values."""

    def forward(self, x: Tensor, shared: Pass) -> Tensor:
        known = shared.cache.memory if shared.cache else {}
        if self.block not in known:
            keys, values = (self._heads(part(shared.memory), shared) for part in (self.key, self.value))
            known[self.block] = keys, values
        # Rows that continue the same prompt share one copy.
        keys, values = (part.expand(x.shape[0], -1, -1, -1) for part in known[self.block])
        queries = self._heads(self.query(x), shared)
        return self._attend(queries, keys, values, shared.memory_mask, shared, "cross_attention")


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        bias = config.bias if config.feed_forward_bias is None else config.feed_forward_bias
        self.gate = Linear(config.width, config.inner_width, bias=bias) if config.gated else None
        self.up = Linear(config.width, config.inner_width, bias=bias)
        self.down = Linear(config.inner_width, config.width, bias=bias)
        self.activation = activation(config.activation)
        self.dropout = config.inner_dropout

    def forward(self, x: Tensor) -> Tensor:
        inner = self.activation(self.gate(x)) * self.up(x) if self.gate else self.activation(self.up(x))
        result: Tensor = self.down(drop_out(inner, self.dropout) if self.training else inner)
        return result


class Block(nn.Module):
    """Attention, cross-attention in an encoder-decoder, then feed-forward; each added to its input."""

    def __init__(self, config: ModelConfig, index: int, *, cross: bool = False) -> None:
        super().__init__()
        self.config = config
        self.attention = Attention(config, index)
        self.attention_norm = Norm(config)
        self.cross_attention = CrossAttention(config, index) if cross else None
        self.cross_attention_norm = Norm(config) if cross else None
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = Norm(config)

    def forward(self, x: Tensor, shared: Pass, wanted: Tensor | None = None) -> Tensor:
        config, cross = self.config, self.cross_attention
        x = self._residual(x, self.attention_norm, lambda h: self.attention(h, shared), config.output_dropout)
        if cross and self.cross_attention_norm:
            x = self._residual(
                x, self.cross_attention_norm, lambda h: cross(h, shared), config.output_dropout
            )
        if wanted is not None:
            x = x.flatten(0, -2).index_select(0, wanted)
        return self._residual(x, self.feed_forward_norm, self.feed_forward, config.dropout)

    def _residual(
        self, x: Tensor, norm: Callable[[Tensor], Tensor], layer: Callable[[Tensor], Tensor], dropout: float
    ) -> Tensor:
        # BERT normalises the sum; the others normalise the layer's input.
        norm_first = self.config.norm_first
        change = layer(norm(x) if norm_first else x)
        total = x + (drop_out(change, dropout) if self.training else change)
        return total if norm_first else norm(total)


class Blocks(nn.ModuleList):
    def __init__(self, config: ModelConfig, count: int, *, cross: bool = False) -> None:
        super().__init__(Block(config, index, cross=cross) for index in range(count))

    def forward(self, x: Tensor, shared: Pass) -> Tensor:
        """[batch, length, width] in and out; or out [wanted, width], which spares most of the last block."""
        grid, capture = shared.grid, shared.capture
        if capture:
            capture.record(shared.stack, "hidden", x)
        hidden = grid.gather(x) if grid else x
        for block in self:
            if shared.wanted is not None and block is self[-1]:
                chosen: Tensor = block(hidden, shared, grid.find(shared.wanted) if grid else shared.wanted)
                return chosen
            hidden = block(hidden, shared)
            if capture:
                capture.record(shared.stack, "hidden", grid.spread(hidden) if grid else hidden)
        if shared.cache:
            shared.cache.length += x.shape[1]
        return grid.spread(hidden) if grid else hidden
