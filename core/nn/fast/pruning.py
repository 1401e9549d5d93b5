"""Where only a few outputs are read, such as a mask's or that of [CLS], the last block computes no others."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from core.nn.attention import Attention
from core.nn.blocks import Block, ParallelBlock, Stack
from core.nn.fast.unpadding import UnpaddedPass
from core.nn.hooks import Site
from core.nn.layers import Linear
from core.nn.passes import Pass, rows_at


class PrunedStack(Stack):
    def run_blocks(self, x: Tensor, shared: Pass, layers: range) -> Tensor:
        if shared.wanted is None or not layers or self._needs_every_output(shared):
            return super().run_blocks(x, shared, layers)
        x, block = super().run_blocks(x, replace(shared, wanted=None), layers[:-1]), self.blocks[-1]
        assert isinstance(block, Block)
        if _has_few_queries(block, x, shared, shared.wanted):
            change = _attend_from_few(block.attention, x, shared, shared.wanted)
            x = block.attention_norm(rows_at(x, shared.wanted) + change)
        else:
            x = rows_at(block.add_attention(x, shared, layers[-1]), shared.wanted)
        return block.add_feed_forward(x, shared, layers[-1])

    def _needs_every_output(self, shared: Pass) -> bool:
        return (
            shared.is_hooked(Site.FEED_FORWARD)
            or shared.is_hooked(Site.RESIDUAL)
            or isinstance(self.first_block, ParallelBlock)
        )


def _has_few_queries(block: Block, x: Tensor, shared: Pass, wanted: Tensor) -> bool:
    texts = shared.grid.shape[0] if isinstance(shared, UnpaddedPass) else len(x)
    return (
        shared.stack == "encoder"
        and x.is_cpu
        and not (shared.hooks or block.training or torch.is_grad_enabled())
        and 0 < len(wanted) <= texts
        and block.is_like_bert
        and isinstance(block.attention.value, Linear)  # and has no adapter
    )


def _attend_from_few(attention: Attention, x: Tensor, shared: Pass, wanted: Tensor) -> Tensor:
    """[wanted, width]: attention's output at those positions, with no key or value for any token.

    A score q · (K x) is also (Kᵀ q) · x, and a weighted mean of the values V x is V times the same mean of
    the x. So K and V are applied once for each query.
    """
    queries = attention.query(rows_at(x, wanted)).view(len(wanted), attention.heads, -1)
    shape = attention.heads, attention.head_width, -1
    if isinstance(shared, UnpaddedPass):
        x, wanted = shared.grid.spread(x), shared.grid.places[wanted]
    texts = wanted // x.shape[1]
    tokens = x[texts, None]  # [queries, 1, length, width]
    mask = None if shared.mask is None else shared.mask[texts]
    # The keys' bias adds as much to each of a query's scores, which a softmax ignores.
    queries = torch.einsum("qhd,hdw->qhw", queries, attention.key.weight.reshape(shape)).contiguous()
    means = functional.scaled_dot_product_attention(
        queries[:, None], tokens, tokens, mask, scale=attention.scale
    )
    mixed = torch.einsum("qhw,hdw->qhd", means[:, 0], attention.value.weight.reshape(shape)).flatten(1)
    result: Tensor = attention.output(mixed if attention.value.bias is None else mixed + attention.value.bias)
    return result
