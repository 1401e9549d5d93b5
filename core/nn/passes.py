"""What the blocks of one forward pass share: its masks, its cache and its hooks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from core.nn.cache import KeyValueCache
from core.nn.hooks import Hook, Site, StackName


@dataclass(frozen=True)
class Pass:
    """A mask is [batch, heads, queries, keys] or broadcasts to it: True where attention may look."""

    stack: StackName
    hooks: Sequence[Hook]
    mask: Tensor | None = None
    cache: KeyValueCache | None = None
    positions: Tensor | None = None  # [batch or 1, length], if they do not simply count from 0
    memory: Tensor | None = None  # the encoder's output
    memory_mask: Tensor | None = None
    wanted: Tensor | None = None  # places in the flattened batch, if only their outputs are needed
    computed: dict[object, Any] = field(default_factory=dict)  # by a part that several blocks share

    def is_hooked(self, site: Site) -> bool:
        return any(site in hook.sites for hook in self.hooks)

    def hook(self, site: Site, layer: int, x: Tensor) -> Tensor:
        """Pass an activation through the hooks."""
        for hook in self.hooks:
            x = hook(self.stack, site, layer, x) if site in hook.sites else x
        return x


def rows_at(x: Tensor, places: Tensor | None) -> Tensor:
    """[..., width] -> [places, width]. With no `places`, it is all of `x`, in its own shape."""
    return x if places is None else x.flatten(0, -2).index_select(0, places)


def padding_mask(attention_mask: Tensor | None) -> Tensor | None:
    return None if attention_mask is None else attention_mask[:, None, None, :]


def causal_mask(new: int, total: int, attention_mask: Tensor | None, device: torch.device) -> Tensor | None:
    """Each of the last `new` of `total` tokens sees itself and the real tokens before it."""
    if new == 1:
        return padding_mask(attention_mask)
    keys = torch.arange(total, device=device)
    queries = keys[total - new :, None]
    if attention_mask is None:
        return keys <= queries
    # Padding sees itself, since a softmax over nothing is NaN.
    return ((keys <= queries) & attention_mask[:, None, None, :]).logical_or(keys == queries)


def causal_places(
    ids: Tensor, attention_mask: Tensor | None, cache: KeyValueCache | None
) -> tuple[Tensor, Tensor | None]:
    """The positions and the mask of tokens that follow those in the cache. The mask covers those too."""
    if cache and cache.position is not None:
        return cache.position[None], (torch.arange(cache.capacity, device=ids.device) <= cache.position)[None]
    new = ids.shape[1]
    total = new + (cache.length if cache else 0)
    if attention_mask is None:
        positions = torch.arange(total - new, total, device=ids.device)[None]
    else:
        positions = (attention_mask.cumsum(1)[:, -new:] - 1).clamp(min=0)
    return positions, causal_mask(new, total, attention_mask, ids.device)
