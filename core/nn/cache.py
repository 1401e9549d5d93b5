"""The keys and values of tokens already read, so that each decoding step costs one token."""

import math
from collections.abc import Sequence

import psutil
import torch
from torch import Tensor

from core.jobs.errors import ClozelabError
from core.jobs.wording import file_size


class KeyValueCache:
    """Allocated once for a whole request. The rows in use are always the first ones."""

    def __init__(
        self, blocks: int, rows: int, heads: int, capacity: int, head_width: int, like: Tensor
    ) -> None:
        shape = blocks, 2, rows, heads, capacity, head_width
        # The system would promise the memory, and kill the process once it was used.
        needed = math.prod(shape) * like.element_size()
        if like.is_cpu and needed > psutil.virtual_memory().available:
            raise ClozelabError(
                f"{rows:,} sequences of {capacity:,} tokens need {file_size(needed)} of memory, more than is "
                "free. Ask for fewer tokens, or narrower beams."
            )
        self._store = like.new_empty(shape)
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
        copies = {source: used[:, :, source].clone() for source in set(sources)}
        for source, target in zip(sources, targets, strict=True):
            used[:, :, target] = copies[source]

    def select_memory(self, rows: Sequence[int]) -> None:
        for block, (keys, values) in self.memory.items():
            index = torch.tensor(rows, device=keys.device)
            self.memory[block] = keys[index], values[index]
