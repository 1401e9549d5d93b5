"""Leaves padding out of a batch, so that only attention sees any, and attention sees little."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

_WORTH_SHARING = 0.8  # of the rows; a mask for each query makes attention itself a little slower


def rows_at(x: Tensor, places: Tensor | None) -> Tensor:
    """[..., width] -> [places, width]. With no `places`, it is all of `x`, in its own shape."""
    return x if places is None else x.flatten(0, -2).index_select(0, places)


class Grid(NamedTuple):
    shape: tuple[int, int]  # rows, length
    places: Tensor  # of each real token, in the flattened grid

    @classmethod
    def of(cls, attention_mask: Tensor) -> Self:
        return cls(
            (attention_mask.shape[0], attention_mask.shape[1]), attention_mask.flatten().nonzero().squeeze(1)
        )

    def gather(self, x: Tensor) -> Tensor:
        """[rows, length, width] -> [real tokens, width]"""
        return rows_at(x, self.places)

    def spread(self, x: Tensor) -> Tensor:
        padded = x.new_zeros(self.shape[0] * self.shape[1], x.shape[-1])
        return padded.index_copy_(0, self.places, x).view(*self.shape, -1)

    def equal_lengths(self) -> list[tuple[int, int]]:
        """How many rows in turn have how many real tokens. 9, 9, 9, 7, 7 give (3, 9) and (2, 7)."""
        lengths, rows = (self.places // self.shape[1]).bincount().unique_consecutive(return_counts=True)
        return list(zip(rows.tolist(), lengths.tolist(), strict=True))

    def find(self, places: Tensor) -> Tensor:
        """Where tokens lie once gathered, if this grid has them in order."""
        return torch.searchsorted(self.places, places)


def shared_rows(attention_mask: Tensor) -> tuple[Grid, Tensor] | None:
    """A smaller grid in which short texts share a row, and the mask that keeps each to itself.

    Texts of 5, 2 and 3 tokens need two rows of 5, and not three.
    """
    counts, length = attention_mask.sum(1), attention_mask.shape[1]
    starts, used = [0] * len(attention_mask), list[int]()
    for text, count in sorted(enumerate(counts.tolist()), key=lambda each: -each[1]):
        row = next((row for row, taken in enumerate(used) if taken + count <= length), len(used))
        if row == len(used):
            used.append(0)
        starts[text] = row * length + used[row]
        used[row] += count
    if len(used) > _WORTH_SHARING * len(attention_mask):
        return None
    places = (torch.tensor(starts)[:, None] + attention_mask.cumsum(1) - 1)[attention_mask]
    # Padding has an owner of its own and sees itself, since a softmax over nothing is NaN.
    owners = places.new_full((len(used) * length,), -1).index_copy_(
        0, places, torch.repeat_interleave(counts)
    )
    return Grid((len(used), length), places), owners.view(-1, 1, length, 1) == owners.view(-1, 1, 1, length)
