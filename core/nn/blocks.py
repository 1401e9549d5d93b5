"""The Transformer block, and a stack of them. A family of models hands a block its parts."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import islice

from torch import Tensor, nn

from core.nn import equal_lengths, few_queries
from core.nn.attention import Attention, CrossAttention
from core.nn.eight_bits import sparing_threads
from core.nn.hooks import Resume, Site
from core.nn.layers import IN_PLACE, Activation, Linear, Norm, Packable, drop_out
from core.nn.passes import Pass
from core.nn.unpadding import rows_at

_FEW_TOKENS = 256


class FeedForward(Packable):
    """down(activation(up(x))); or, gated, down(activation(gate(x)) × up(x)). Packed, those two are one."""

    def __init__(
        self,
        width: int,
        inner_width: int,
        activation: Activation,
        *,
        gated: bool = False,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.gate = Linear(width, inner_width, bias=bias) if gated else None
        self.up = Linear(width, inner_width, bias=bias)
        self.down = Linear(inner_width, width, bias=bias)
        self.activation, self.dropout = activation, dropout

    def forward(self, x: Tensor) -> Tensor:
        if self.packed and not x.requires_grad:
            gate, up = self.packed(x).chunk(2, -1)
            inner = self.activation(gate) * up
        elif self.up.packed and not (self.gate or x.requires_grad):
            inner = IN_PLACE.get(self.activation, self.activation)(self.up(x))
        else:
            inner = self.activation(self.gate(x)) * self.up(x) if self.gate else self.activation(self.up(x))
        result: Tensor = self.down(drop_out(inner, self.dropout) if self.training else inner)
        return result


class Block(nn.Module):
    """Attention, cross-attention in an encoder-decoder, then feed-forward; each added to its input."""

    def __init__(
        self,
        attention: Attention,
        feed_forward: FeedForward,
        norm: Callable[[], Norm],
        *,
        norm_first: bool,  # x + layer(norm(x)), or else norm(x + layer(x))
        cross_attention: CrossAttention | None = None,
        dropout: float = 0.0,  # on the feed-forward's output
        attention_dropout: float = 0.0,  # on attention's output
    ) -> None:
        super().__init__()
        self.attention = attention
        self.attention_norm: nn.Module = norm()
        self.cross_attention, self.cross_attention_norm = cross_attention, norm() if cross_attention else None
        self.feed_forward, self.feed_forward_norm = feed_forward, norm()
        self.norm_first, self.dropout, self.attention_dropout = norm_first, dropout, attention_dropout

    def forward(self, x: Tensor, shared: Pass, layer: int, wanted: Tensor | None = None) -> Tensor:
        norm: nn.Module = self.attention_norm
        # Adding in place spares a pass through fresh memory. A hook or a gradient may still need the change.
        in_place = self.attention.packed is not None and not shared.hooks and x.is_inference()
        add = partial(self._add, in_place=in_place)
        read = norm(x) if self.norm_first else x
        if wanted is not None and few_queries.applies(self.attention, read, shared, wanted):
            change = few_queries.attend(self.attention, read, shared, wanted)
            x, wanted = rows_at(x, wanted), None
        elif equal_lengths.applies(self.attention, read, shared):
            change = equal_lengths.attend(self.attention, read, shared, layer)
        else:
            change = self.attention(read, shared, layer)
        x = add(x, shared.hook(Site.ATTENTION, layer, change), norm, self.attention_dropout)
        if self.cross_attention and self.cross_attention_norm:
            norm = self.cross_attention_norm
            change = self.cross_attention(norm(x) if self.norm_first else x, shared, layer)
            x = add(x, shared.hook(Site.CROSS_ATTENTION, layer, change), norm, self.attention_dropout)
        x, norm = rows_at(x, wanted), self.feed_forward_norm
        change = self.feed_forward(norm(x) if self.norm_first else x)
        x = add(x, shared.hook(Site.FEED_FORWARD, layer, change), norm, self.dropout)
        return shared.hook(Site.RESIDUAL, layer, x)

    def _add(
        self, x: Tensor, change: Tensor, norm: Callable[[Tensor], Tensor], dropout: float, *, in_place: bool
    ) -> Tensor:
        change = drop_out(change, dropout) if self.training else change
        total = change.add_(x) if in_place else x + change
        return total if self.norm_first else norm(total)


class ParallelBlock(Block):
    """x + attention(norm(x)) + feed_forward(norm(x)): both read the block's input."""

    def forward(self, x: Tensor, shared: Pass, layer: int, wanted: Tensor | None = None) -> Tensor:
        attended = shared.hook(Site.ATTENTION, layer, self.attention(self.attention_norm(x), shared, layer))
        fed = shared.hook(Site.FEED_FORWARD, layer, self.feed_forward(self.feed_forward_norm(x)))
        x = (
            x
            + drop_out(attended, self.attention_dropout * self.training)
            + drop_out(fed, self.dropout * self.training)
        )
        return rows_at(shared.hook(Site.RESIDUAL, layer, x), wanted)


class Stack(nn.Module):
    """Blocks that run one after another: an encoder, or a decoder."""

    blocks: nn.ModuleList
    is_compact = False

    @property
    def first_block(self) -> Block:
        block = self.blocks[0]
        assert isinstance(block, Block)
        return block

    def before_blocks(self, x: Tensor) -> Tensor:
        return x

    def after_blocks(self, x: Tensor) -> Tensor:
        """A stack whose blocks normalise first has one more norm here."""
        return x

    def run(self, vectors: Tensor, shared: Pass) -> Tensor:
        """[batch, length, width] in and out; or out [wanted, width], which spares most of the last block."""
        grid, wanted = shared.grid, shared.wanted
        known = [each for each in shared.hooks if isinstance(each, Resume) and each.stack == shared.stack]
        first = known[0].layer if known else 0
        x = known[0].state if known else shared.hook(Site.INPUT, 0, self.before_blocks(vectors))
        x = grid.gather(x) if grid else x
        if wanted is not None and grid:
            wanted = grid.find(wanted)
        needs_all = shared.is_hooked(Site.FEED_FORWARD) or shared.is_hooked(Site.RESIDUAL)
        last = -1 if needs_all else len(self.blocks) - 1  # hooks see every position
        is_narrow = self.is_compact and x.numel() <= _FEW_TOKENS * x.shape[-1]
        with sparing_threads() if is_narrow else nullcontext():
            for layer, block in islice(enumerate(self.blocks), first, None):
                x = block(x, shared, layer, wanted if layer == last else None)
        if shared.cache:
            shared.cache.length += vectors.shape[1]
        if wanted is None:
            return self.after_blocks(grid.spread(x) if grid else x)
        return self.after_blocks(rows_at(x, wanted) if needs_all else x)
