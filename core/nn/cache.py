"""The keys and values of tokens already read, so that each decoding step costs one token."""

import math
from collections.abc import Sequence

import psutil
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
        # A recorded step reads the places that are still masked, so on a GPU they must hold numbers.
        self._store = like.new_empty(shape) if like.is_cpu else like.new_zeros(shape)
        self._blocks = [tuple(block) for block in self._store]
        self.rows, self.capacity, self.length = rows, capacity, 0
        self.position: Tensor | None = None  # while a step is recorded: `length`, kept on the device
        # For cross-attention: each block's keys and values of the encoder's output.
        self.memory: dict[int, tuple[Tensor, Tensor]] = {}

    def extend(self, block: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Add [rows, heads, new, head_width], and return everything so far."""
        all_keys, all_values = self._blocks[block]
        if self.position is not None:
            return all_keys.index_copy_(2, self.position, keys), all_values.index_copy_(
                2, self.position, values
            )
        rows, heads, new, width = keys.shape
        size, strides = (rows, heads, self.length + new, width), all_keys.stride()
        all_keys, all_values = all_keys.as_strided(size, strides), all_values.as_strided(size, strides)
        all_keys.narrow(2, self.length, new).copy_(keys)
        all_values.narrow(2, self.length, new).copy_(values)
        return all_keys, all_values

    def copy_rows(self, sources: Sequence[int], targets: Sequence[int], start: int) -> None:
        """Copy between rows, all at once, from position `start`: before it they already agree."""
        used = self._store[:, :, :, :, start : self.length]
        copies = {source: used[:, :, source].clone() for source in set(sources)}
        for source, target in zip(sources, targets, strict=True):
            used[:, :, target] = copies[source]

    def select_memory(self, rows: Tensor) -> None:
        for block, (keys, values) in self.memory.items():
            self.memory[block] = keys[rows], values[rows]
