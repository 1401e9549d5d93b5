"""An encoder's attention with no padding and no mask, for a batch that is sorted by length.

Texts of 9, 9, 9, 7 and 7 tokens are attended as two batches, of 3 × 9 and 2 × 7. Both are views of the
same rows, so nothing is copied into a padded grid and out again.
"""

import torch
from torch import Tensor
from torch.nn import functional

from core.nn.attention import Attention
from core.nn.passes import Pass

_FEWEST_TOKENS = 128  # for each length, on average; many small batches cost more than padding does


def applies(attention: Attention, x: Tensor, shared: Pass) -> bool:
    return (
        shared.grid is not None
        and attention.packed is not None
        and not (shared.hooks or attention.training or torch.is_grad_enabled())
        and attention.is_plain
        and 0 < len(_shapes(shared)) * _FEWEST_TOKENS <= len(x)
    )


def attend(attention: Attention, x: Tensor, shared: Pass, layer: int) -> Tensor:
    """[real tokens, width] in and out."""
    assert attention.packed
    shapes, mixed = _shapes(shared), []
    projected = shared.project(attention.packed, x, layer)
    for shape, rows in zip(
        shapes, projected.split([texts * length for texts, length in shapes]), strict=True
    ):
        heads = rows.view(*shape, 3 * attention.heads, attention.head_width).transpose(1, 2)
        queries, keys, values = heads.chunk(3, 1)
        outputs = functional.scaled_dot_product_attention(queries, keys, values, scale=attention.scale)
        mixed.append(outputs.transpose(1, 2).flatten(2).flatten(0, 1))
    result: Tensor = attention.output(torch.cat(mixed))
    return result


def _shapes(shared: Pass) -> list[tuple[int, int]]:
    assert shared.grid
    if _shapes not in shared.computed:
        shared.computed[_shapes] = shared.grid.equal_lengths()
    shapes: list[tuple[int, int]] = shared.computed[_shapes]
    return shapes
