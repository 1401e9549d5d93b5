"""The keys and values of tokens already read, so that each decoding step costs one token."""

from collections.abc import Sequence

import torch
from torch import Tensor


class KeyValueCache:
    """Allocated once for a whole request. The rows in use are always the first ones."""

    def __init__(
        self, blocks: int, rows: int, heads: int, capacity: int, head_width: int, like: Tensor
    ) -> None:
        self._store = like.new_empty(blocks, 2, rows, heads, capacity, head_width)
        self.length = 0
        # For cross-attention: each block's keys and values of the encoder's output.
        self.memory: dict[int, tuple[Tensor, Tensor]] = {}

    def extend(self, block: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Add [rows, heads, new, head_width], and return everything so far."""
        rows, end = keys.shape[0], self.length + keys.shape[2]
        all_keys, all_values = self._store[block, :, :rows, :, :end]
        all_keys[:, :, self.length :] = keys
        all_values[:, :, self.length :] = values
        return all_keys, all_values

    def copy_rows(self, sources: Sequence[int], targets: Sequence[int], start: int) -> None:
        """Copy between rows, all at once, from position `start`: before it they already agree."""
        used = self._store[:, :, :, :, start : self.length]
        used[:, :, list(targets)] = used[:, :, list(sources)]

    def select_memory(self, rows: Sequence[int]) -> None:
        for block, (keys, values) in self.memory.items():
            index = torch.tensor(rows, device=keys.device)
            self.memory[block] = keys[index], values[index]
