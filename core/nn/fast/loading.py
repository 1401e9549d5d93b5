"""The faster modules that every model gets when it is built. Packing comes later, with the weights."""

from torch import nn

from core.nn.attention import Attention, LocalAttention
from core.nn.blocks import Stack
from core.nn.fast.fused import ChunkedLocalAttention, FusedAttention
from core.nn.fast.pruning import PrunedStack
from core.nn.fast.swapping import swap
from core.nn.fast.unpadding import UnpaddedAttention, UnpaddedEncoder


def speed_up(body: nn.Module, *, is_encoder: bool) -> None:
    for module in body.modules():
        if isinstance(module, Stack):
            swap(module, PrunedStack)
            if is_encoder:
                swap(module, UnpaddedEncoder)
        elif isinstance(module, Attention):
            swap(module, ChunkedLocalAttention if isinstance(module, LocalAttention) else FusedAttention)
            if is_encoder:
                swap(module, UnpaddedAttention)
