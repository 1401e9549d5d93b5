"""Gives a loaded model's large layers packed copies of their weights. The plain ones stay, for gradients."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import psutil
import torch
from torch import Tensor, nn

from core.jobs.events import Progress, Steps
from core.models.heads import VocabularyHead
from core.models.model import Model
from core.nn.attention import Attention, CrossAttention
from core.nn.kernels import Product, best_kernel
from core.nn.layers import Linear, Packable

_FEWEST_WEIGHTS = 100_000  # a smaller matrix stays in the processor's cache, and gains nothing
_SLAB = 8192  # rows of the vocabulary that are packed at once, between yields


class _Layer(NamedTuple):
    module: Packable
    weights: Sequence[Tensor]  # several are multiplied as one
    biases: Sequence[Tensor | None]


def _layers(module: nn.Module, embeddings: Tensor) -> Iterator[_Layer]:
    joined: Sequence[nn.Module] = ()
    if isinstance(module, Attention) and not isinstance(module, CrossAttention):
        joined = parts = module.query, module.key, module.value
        yield _Layer(module, [each.weight for each in parts], [each.bias for each in parts])
    elif isinstance(module, Linear):
        yield _Layer(module, [module.weight], [module.bias])
    elif isinstance(module, VocabularyHead):
        yield _Layer(module, [embeddings if module.weight is None else module.weight], [None])
    for child in module.children():
        if child not in joined:
            yield from _layers(child, embeddings)


def pack(model: Model, *, float16: bool = False, fewest_weights: int = _FEWEST_WEIGHTS) -> Steps[None]:
    """The model can be used between the yields, and a job that was cancelled can be taken up by another."""
    if model.is_packed or model.device.type != "cpu":
        return
    layers = [
        layer
        for layer in _layers(model, model.body.tokens.weight)
        if layer.module.packed is None and sum(each.numel() for each in layer.weights) >= fewest_weights
    ]
    needed = sum(each.nbytes for layer in layers for each in layer.weights)
    kernel = best_kernel(float16=float16) if 0 < 2 * needed < psutil.virtual_memory().available else None
    for done, (module, weights, biases) in enumerate(layers if kernel else ()):
        assert kernel
        weight = weights[0] if len(weights) == 1 else torch.cat(list(weights))
        bias = (
            None if biases[0] is None else torch.cat([each for each in biases if each is not None]).detach()
        )
        products = []
        for slab in weight.detach().split(_SLAB if bias is None else len(weight)):
            yield Progress(f"Preparing {model.name}", done, len(layers))
            products.append(kernel(slab.contiguous(), bias))
        module.packed = products[0] if len(products) == 1 else _side_by_side(products)
    model.is_packed = True


def _side_by_side(products: Sequence[Product]) -> Product:
    return lambda x: torch.cat([product(x) for product in products], -1)
