"""An encoder's attention with no padding and no mask, for a batch that is sorted by length.

Texts of 9, 9, 9, 7 and 7 tokens are attended as two batches, of 3 × 9 and 2 × 7. Both are views of the
same rows, so nothing is copied into a padded grid and out again.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.nn.attention import Attention
from core.nn.passes import Pass

_FEWEST_TOKENS = 48  # for each length, on average; many small batches cost more than padding does
_SHORT_TEXT = 32  # tokens; up to here, torch spends more on starting each head's products than on doing them


def applies(attention: Attention, x: Tensor, shared: Pass) -> bool:
    return (
        shared.stack == "encoder"
        and attention.packed is not None
        and (shared.grid is not None or (shared.mask is None and _suits_numpy(x.shape[1])))
        and not (shared.hooks or attention.training or torch.is_grad_enabled())
        and attention.is_plain
        and 0 < len(_shapes(x, shared)) * _FEWEST_TOKENS <= x.shape[:-1].numel()
    )


def attend(attention: Attention, x: Tensor, shared: Pass, layer: int) -> Tensor:
    """[real tokens, width] in and out; or [texts, length, width], if all are as long."""
    assert attention.packed
    shapes = _shapes(x, shared)
    sizes = [texts * length for texts, length in shapes]
    projected = shared.project(attention.packed, x, layer).view(-1, 3 * attention.heads, attention.head_width)
    mixed = projected.new_empty(len(projected), attention.heads, attention.head_width)
    for shape, inputs, outputs in zip(shapes, projected.split(sizes), mixed.split(sizes), strict=True):
        queries, keys, values = inputs.unflatten(0, shape).transpose(1, 2).chunk(3, 1)
        out = outputs.unflatten(0, shape).transpose(1, 2)
        if _suits_numpy(shape[1]):
            _attend_short(queries, keys, values, attention.scale, out)
        else:
            out.copy_(functional.scaled_dot_product_attention(queries, keys, values, scale=attention.scale))
    result: Tensor = attention.output(mixed.view(*x.shape[:-1], -1))
    return result


def _suits_numpy(length: int) -> bool:
    """numpy multiplies small matrices on one thread. With two, torch is as quick."""
    return length <= _SHORT_TEXT and torch.get_num_threads() == 1


def _attend_short(queries: Tensor, keys: Tensor, values: Tensor, scale: float, out: Tensor) -> None:
    """Each is [texts, heads, length, head_width]. numpy reads and writes them where they lie."""
    # The keys come first, so that the softmax works on long vectors, and not on rows of a few numbers.
    scores = queries.new_empty(keys.shape[2], *queries.shape[:3])
    with np.errstate(all="ignore"):  # damaged weights are reported later
        np.matmul(keys.numpy(), queries.mT.numpy(), out=scores.movedim(0, 2).numpy())
        weights = scores.mul_(scale).softmax(0).movedim(0, 3)
        np.matmul(weights.numpy(), values.numpy(), out=out.numpy())


def _shapes(x: Tensor, shared: Pass) -> list[tuple[int, int]]:
    if _shapes not in shared.computed:
        shared.computed[_shapes] = shared.grid.equal_lengths() if shared.grid else [x.shape[:2]]
    shapes: list[tuple[int, int]] = shared.computed[_shapes]
    return shapes
