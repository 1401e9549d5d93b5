"""Attention by torch's fused kernel (`scaled_dot_product_attention`), which never forms the weights."""

import torch
from torch import Tensor

from core.nn import fast_paths
from core.nn.attention import Attention, LocalAttention
from core.nn.passes import Pass

_CHUNK = 128  # queries


class FusedAttention(Attention):
    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, shared: Pass, layer: int) -> Tensor:
        dropout = self.dropout * self.training
        if (
            shared.is_hooked(self.weights_site)
            or (dropout and not queries.is_cuda)  # only CUDA's kernel has a dropout that always works
            or fast_paths.has_failed(fast_paths.fused_attention(queries.device.type))
        ):
            return super().attend(queries, keys, values, shared, layer)
        return self.fused(queries, keys, values, shared, dropout)

    def fused(self, queries: Tensor, keys: Tensor, values: Tensor, shared: Pass, dropout: float) -> Tensor:
        mask = self.mask(queries, keys, shared)
        if self.group == 1:
            return fast_paths.attend(queries, keys, values, mask, dropout, self.scale)
        # The heads that share a key become more queries of one head. CUDA does not fuse groups under a mask.
        shape = queries.shape
        if mask is not None and mask.shape[-2] > 1:
            mask = mask.tile(self.group, 1)
        queries = queries.reshape(shape[0], keys.shape[1], -1, shape[3])
        return fast_paths.attend(queries, keys, values, mask, dropout, self.scale).reshape(shape)


class ChunkedLocalAttention(FusedAttention, LocalAttention):
    """Each chunk of queries reads only the keys within its reach, so the cost is linear in the length."""

    def fused(self, queries: Tensor, keys: Tensor, values: Tensor, shared: Pass, dropout: float) -> Tensor:
        length, chunks = queries.shape[2], []
        if length <= 2 * (_CHUNK + self.reach):
            return super().fused(queries, keys, values, shared, dropout)
        for start in range(0, length, _CHUNK):
            own = slice(start, min(length, start + _CHUNK))
            seen = slice(max(0, start - self.reach), min(length, own.stop + self.reach))
            parts = queries[:, :, own], keys[:, :, seen], values[:, :, seen]
            mask = self.window_mask(own, seen, shared.mask, queries.device)
            chunks.append(fast_paths.attend(*parts, mask, dropout, self.scale))
        return torch.cat(chunks, 2)
