"""The Transformer block, and a stack of them. A family of models hands a block its parts."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from core.nn.attention import Attention, CrossAttention
from core.nn.hooks import Resume, Site
from core.nn.layers import Activation, Linear, Norm, drop_out
from core.nn.passes import Pass, rows_at
from core.nn.positions import Positions

Sublayer = Callable[[Tensor], Tensor]


class FeedForward(nn.Module):
    """down(activation(up(x))); or, as a gated linear unit, down(activation(gate(x)) × up(x))."""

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
        result: Tensor = self.down(drop_out(self.expand(x), self.dropout * self.training))
        return result

    def expand(self, x: Tensor) -> Tensor:
        return self.activation(self.gate(x)) * self.up(x) if self.gate else self.activation(self.up(x))


class Block(nn.Module):
    """Attention, cross-attention in an encoder-decoder, then feed-forward; each added to its input."""

    def __init__(
        self,
        attention: Attention,
        feed_forward: FeedForward,
        norm: Callable[[], Norm],
        *,
        norm_first: bool,  # pre-norm, as in GPT-2; or else post-norm, as in BERT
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

    def forward(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        x = self.add_attention(x, shared, layer)
        x = self.add_feed_forward(x, shared, layer)
        return shared.hook(Site.RESIDUAL, layer, x)

    def residual(self, x: Tensor, sublayer: Sublayer, norm: Sublayer, dropout: float) -> Tensor:
        if self.norm_first:
            return x + drop_out(sublayer(norm(x)), dropout * self.training)
        return norm(x + drop_out(sublayer(x), dropout * self.training))

    def add_attention(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        attention = partial(self.attention, shared=shared, layer=layer)
        x = self.residual(x, attention, self.attention_norm, self.attention_dropout)
        if self.cross_attention and self.cross_attention_norm:
            cross_attention = partial(self.cross_attention, shared=shared, layer=layer)
            x = self.residual(x, cross_attention, self.cross_attention_norm, self.attention_dropout)
        return x

    def add_feed_forward(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        def feed_forward(x: Tensor) -> Tensor:
            return shared.hook(Site.FEED_FORWARD, layer, self.feed_forward(x))

        return self.residual(x, feed_forward, self.feed_forward_norm, self.dropout)

    @property
    def is_like_bert(self) -> bool:
        """Post-norm, with attention that adds nothing for positions."""
        return not self.norm_first and type(self.attention.positions) is Positions


class ParallelBlock(Block):
    """x + attention(norm(x)) + feed_forward(norm(x)): both read the block's input."""

    def forward(self, x: Tensor, shared: Pass, layer: int) -> Tensor:
        attended = self.attention(self.attention_norm(x), shared, layer)
        fed = shared.hook(Site.FEED_FORWARD, layer, self.feed_forward(self.feed_forward_norm(x)))
        x = x + drop_out(attended, self.attention_dropout * self.training)
        return shared.hook(Site.RESIDUAL, layer, x + drop_out(fed, self.dropout * self.training))


class Stack(nn.Module):
    """Blocks that run one after another: an encoder, or a decoder."""

    blocks: nn.ModuleList

    @property
    def first_block(self) -> Block:
        block = self.blocks[0]
        assert isinstance(block, Block)
        return block

    def before_blocks(self, x: Tensor) -> Tensor:
        return x

    def after_blocks(self, x: Tensor) -> Tensor:
        """A pre-norm stack has its final norm here."""
        return x

    def run(self, vectors: Tensor, shared: Pass) -> Tensor:
        """[batch, length, width] in and out; or out [wanted, width], if only some positions are wanted."""
        resumed = [each for each in shared.hooks if isinstance(each, Resume) and each.stack == shared.stack]
        x = resumed[0].state if resumed else shared.hook(Site.INPUT, 0, self.before_blocks(vectors))
        x = self.run_blocks(x, shared, range(resumed[0].layer if resumed else 0, len(self.blocks)))
        if shared.cache:
            shared.cache.length += vectors.shape[1]
        return self.after_blocks(x)

    def run_blocks(self, x: Tensor, shared: Pass, layers: range) -> Tensor:
        for layer in layers:
            x = self.blocks[layer](x, shared, layer)
        return rows_at(x, shared.wanted)
