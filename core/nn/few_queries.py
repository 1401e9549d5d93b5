"""An encoder's last attention, where only a few outputs are read, such as a mask's or that of [CLS].

No token then needs a key or a value. A score q · (K x) is also (Kᵀ q) · x, and a weighted mean of the values
V x is V times the same mean of the x. So K and V are applied once for each query, and not for each token.
"""

import torch
from torch import Tensor
from torch.nn import functional

from core.nn.attention import Attention
from core.nn.passes import Pass
from core.nn.unpadding import rows_at


def applies(attention: Attention, x: Tensor, shared: Pass, wanted: Tensor) -> bool:
    texts = shared.grid.shape[0] if shared.grid else len(x)
    is_watched_or_trained = shared.hooks or attention.training or torch.is_grad_enabled()
    return (
        shared.stack == "encoder"
        and x.is_cpu
        and not is_watched_or_trained
        and 0 < len(wanted) <= texts
        and attention.is_plain
    )


def attend(attention: Attention, x: Tensor, shared: Pass, wanted: Tensor) -> Tensor:
    """[wanted, width]: the attention's output at those places."""
    grid, shape = shared.grid, (attention.heads, attention.head_width, -1)
    tokens = grid.spread(x) if grid else x
    texts = (grid.places[wanted] if grid else wanted) // tokens.shape[1]
    attention_mask = grid.spread(torch.ones(len(x), 1, dtype=torch.bool))[texts, None].mT if grid else None
    tokens = tokens[texts, None]  # [queries, 1, length, width]
    queries = attention.query(rows_at(x, wanted)).view(len(wanted), attention.heads, -1)
    # The keys' bias adds as much to each of a query's scores, which a softmax ignores.
    queries = torch.einsum("qhd,hdw->qhw", queries, attention.key.weight.reshape(shape)).contiguous()
    means = functional.scaled_dot_product_attention(
        queries[:, None], tokens, tokens, attention_mask, scale=attention.scale
    )
    mixed = torch.einsum("qhw,hdw->qhd", means[:, 0], attention.value.weight.reshape(shape)).flatten(1)
    result: Tensor = attention.output(mixed if attention.value.bias is None else mixed + attention.value.bias)
    return result
