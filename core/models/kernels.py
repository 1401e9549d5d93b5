"""Matrix products with weights that were laid out for the processor in advance.

The operators are private to torch and absent on some processors. So each is tried against the plain product
before it is used, and where none passes, nothing is packed.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Product: TypeAlias = Callable[[Tensor], Tensor]
Kernel: TypeAlias = Callable[[Tensor, Tensor | None], Product]

_USUAL_ROWS = 64  # MKL picks a layout by this. The one for 64 is as quick for 1 to 8, and not the reverse.
_LARGEST_HALF = 65504.0


def _mkl(weight: Tensor, bias: Tensor | None) -> Product:
    packed, product = (
        torch.ops.mkl._mkl_reorder_linear_weight(weight, _USUAL_ROWS),
        torch.ops.mkl._mkl_linear.default,
    )
    inputs, shape = (
        weight.shape[1],
        weight.new_empty(1).expand_as(weight),
    )  # it reads only the plain one's shape
    return lambda x: product(x, packed, shape, bias, x.numel() // inputs)


def _onednn(weight: Tensor, bias: Tensor | None) -> Product:
    packed, product = (
        torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS),
        torch.ops.mkldnn._linear_pointwise.default,
    )
    return lambda x: product(x, packed, bias, "none", [], "")


def _half_weights(weight: Tensor, bias: Tensor | None) -> Product:
    """Only the weights are float16. With few rows, reading them is what takes the time."""
    if weight.abs().max() > _LARGEST_HALF:
        return lambda x: functional.linear(x, weight, bias)
    packed, product = (
        torch.ops.quantized.linear_prepack_fp16(weight, bias),
        torch.ops.quantized.linear_dynamic_fp16,
    )
    return lambda x: product(x, packed) if x.ndim > 1 else product(x[None], packed)[0]


def _works(kernel: Kernel, tolerance: float) -> bool:
    generator = torch.Generator().manual_seed(0)
    weight, bias = torch.randn(521, 384, generator=generator) / 20, torch.randn(521, generator=generator)
    inputs = [torch.randn(*rows, 384, generator=generator) for rows in ((), (1, 1), (5, 1), (3, 47))]
    try:
        with warnings.catch_warnings(action="ignore"):
            product = kernel(weight, bias)
            return all(
                torch.allclose(product(x), functional.linear(x, weight, bias), 0, tolerance) for x in inputs
            )
    except (AttributeError, RuntimeError, NotImplementedError):
        return False


@cache
def best_kernel(*, narrow: bool) -> Kernel | None:
    options = [(_half_weights, 5e-3)] * narrow + [(_mkl, 1e-4), (_onednn, 1e-4)]
    return next((kernel for kernel, tolerance in options if _works(kernel, tolerance)), None)
