"""Faster matrix products on a CPU, most of them with weights that were laid out for it in advance.

The operators are private to torch and absent on some processors. So each is tried against the plain product
before it is used, and where none passes, the plain product stays.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

Product: TypeAlias = Callable[[Tensor], Tensor]
Kernel: TypeAlias = Callable[[Tensor, Tensor | None], Product]

_USUAL_ROWS = 64  # MKL picks a layout by this. The one for 64 is as quick for 1 to 8, and not the reverse.
_LARGEST_HALF = 65504.0
_WORTH_COMPILING = 50_000_000  # multiplications; oneDNN takes half a millisecond to prepare for a new shape


@cache
def _mkl_is_slow() -> bool:
    """torch's usual library runs at half oneDNN's speed on AMD.

    The maker decides, and not a timed trial, so that a computer always rounds in the same way.
    """
    known: dict[str, str] = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch may lack it
    return "AMD" in known.get("cpu_name", "")


def _onednn_product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return result


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """`x` is [rows, inputs]."""
        context.save_for_backward(x if context.needs_input_grad[1] else None, weight)
        return _onednn_product(x, weight, bias)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (of_x, of_weight, of_bias) = context.saved_tensors, context.needs_input_grad
        return (
            _onednn_product(outer, weight.T) if of_x else None,
            _onednn_product(outer.T, x.T) if of_weight else None,
            outer.sum(0) if of_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `functional.linear`, gradients included."""
    if (
        x.numel() * weight.shape[0] >= _WORTH_COMPILING
        and x.is_cpu
        and x.dtype == torch.float32
        and weight.is_contiguous()
        and not torch.is_autocast_enabled("cpu")
        and _prefers_onednn()
    ):
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        result: Tensor = _OneDnnLinear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
        return result.view(*x.shape[:-1], -1)
    return functional.linear(x, weight, bias)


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
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda x: _onednn_product(x, packed, bias)


def _onednn_unpacked(weight: Tensor, bias: Tensor | None) -> Product:
    columns = weight.T.contiguous()  # gradients need it to read a transposed matrix
    return lambda x: _onednn_product(x, columns.T, bias)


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
def _prefers_onednn() -> bool:
    return _mkl_is_slow() and _works(_onednn_unpacked, 1e-4)


@cache
def best_kernel(*, float16: bool) -> Kernel | None:
    exact = (_onednn, _mkl) if _mkl_is_slow() else (_mkl, _onednn)
    options = [(_half_weights, 5e-3)] * float16 + [(kernel, 1e-4) for kernel in exact]
    return next((kernel for kernel, tolerance in options if _works(kernel, tolerance)), None)
