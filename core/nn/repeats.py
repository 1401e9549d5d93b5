"""A sentence's masked copies differ in one word, so most of what their first block reads is the same."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from core.nn.unpadding import rows_at


class Repeats(NamedTuple):
    """Input vectors are equal where the token, its segment and its position are."""

    distinct: Tensor  # the place of one of each, among the real tokens
    sources: Tensor  # for each real token, which of those it equals

    @classmethod
    def of(cls, ids: Tensor, segments: Tensor | None, attention_mask: Tensor | None) -> Self:
        positions = torch.arange(ids.shape[1]).expand_as(ids)
        parts = torch.stack([ids, positions] if segments is None else [ids, positions, segments], -1)
        rows = parts.flatten(0, 1) if attention_mask is None else parts[attention_mask]
        _, distinct, sources = np.unique(rows.numpy(), return_index=True, return_inverse=True, axis=0)
        return cls(torch.from_numpy(distinct), torch.from_numpy(sources).flatten())

    def once(self, layer: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """As `layer(x)`, for a layer that reads each vector by itself."""
        return rows_at(layer(rows_at(x, self.distinct)), self.sources).view(*x.shape[:-1], -1)
