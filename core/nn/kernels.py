"""Faster matrix products on a CPU, most of them with weights that were laid out for it in advance.

The operators are private to torch and absent on some processors. So each is tried against the plain product
before it is used, and where none passes, the plain product stays.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from core.nn import fast_paths

Product: TypeAlias = Callable[[Tensor], Tensor]
Kernel: TypeAlias = Callable[[Tensor, Tensor | None], Product]

_USUAL_ROWS = 64  # a layout is made for a number of rows. That for 64 suits 1 to 8 too, but not the reverse.
_MKL_BLOCK = 384  # the most rows that MKL multiplies by a part of the matrix while that is in the cache
SLAB = 16_384  # rows that are converted at once
_STEP_ROWS = 16
_WORTH_UNPACKING = 600  # rows
LARGEST_HALF = 65504.0
_WORTH_COMPILING = 50_000_000  # multiplications; oneDNN takes half a millisecond to prepare for a new shape


def is_tracing() -> bool:
    """Whether this thread's pass is being recorded, as for an export to ONNX."""
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined, no-untyped-call]


def _processor() -> dict[str, Any]:
    known: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()  # an older torch may lack it
    return known


def processor_name() -> str:
    return str(_processor().get("cpu_name", ""))


def processor_has_bfloat16() -> bool:
    return bool(_processor().get("avx512_bf16") or _processor().get("amx_bf16"))


def _has_avx512() -> bool:
    return bool(_processor().get("avx512_f"))


@cache
def is_amd() -> bool:
    """On AMD processors, MKL runs at half oneDNN's speed.

    The maker decides, and not a timed trial, so that a computer always rounds in the same way.
    """
    return "AMD" in processor_name()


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
        # An exported graph needs the plain product, and oneDNN's first check must not be traced either.
        and not is_tracing()
        and _prefers_onednn()
    ):
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        result: Tensor = _OneDnnLinear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
        return result.view(*x.shape[:-1], -1)
    return functional.linear(x, weight, bias)


def _mkl_rows(outputs: int, threads: int) -> int:
    """The number of rows to lay a matrix out for. More is quicker for many rows, and no slower for few.

    But past a thread's share of the outputs, threads would share out the rows, and one row leaves some idle.
    """
    return max(_USUAL_ROWS, min(_MKL_BLOCK, outputs // threads))


def _mkl(weight: Tensor, bias: Tensor | None) -> Product:
    outputs, inputs = weight.shape
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, _mkl_rows(outputs, torch.get_num_threads()))
    shape = weight.new_empty(1).expand_as(weight)  # it reads only the plain one's shape
    product = torch.ops.mkl._mkl_linear.default
    return lambda x: product(x, packed, shape, bias, x.numel() // inputs)


def _onednn(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    # Without AVX-512, MKL is so much quicker with many rows that it pays to unpack the matrix each time.
    may_unpack = is_amd() and not _has_avx512()

    def product(x: Tensor) -> Tensor:
        if may_unpack and x.numel() >= _WORTH_UNPACKING * x.shape[-1]:
            return functional.linear(x, packed.to_dense(), bias)
        return _onednn_product(x, packed, bias)

    return product


def _onednn_unpacked(weight: Tensor, bias: Tensor | None) -> Product:
    columns = weight.T.contiguous()  # gradients need it to read a transposed matrix
    return lambda x: _onednn_product(x, columns.T, bias)


def fits_in_half(weight: Tensor) -> bool:
    lowest, highest = weight.aminmax()
    return bool(max(-lowest, highest) <= LARGEST_HALF)


def _bfloat16(weight: Tensor, bias: Tensor | None) -> Product:
    """The inputs are bfloat16 too. With many rows, the arithmetic is what takes the time."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), _USUAL_ROWS)
    added = torch.zeros(len(weight)) if bias is None else bias  # adding it makes the sums float32 again
    return lambda x: _onednn_product(x.bfloat16(), packed) + added


def _half_weights(weight: Tensor, bias: Tensor | None) -> Product:
    """Only the weights are float16. With few rows, reading them is what takes the time."""
    if not fits_in_half(weight):
        return lambda x: functional.linear(x, weight, bias)
    packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
    product = torch.ops.quantized.linear_dynamic_fp16
    return lambda x: product(x, packed) if x.ndim > 1 else product(x[None], packed)[0]


def _swapped(weight: Tensor, bias: Tensor | None) -> Product:
    """Without AVX-512, a decoding step's few rows are quicker as (W xᵀ)ᵀ than as x Wᵀ."""

    def product(x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        if bias is None and 1 < len(rows) <= _STEP_ROWS:
            return _onednn_product(weight, rows.contiguous()).T.contiguous().view(*x.shape[:-1], -1)
        return _onednn_product(x, weight, bias)

    return product


def plain_product(weight: Tensor, bias: Tensor | None = None) -> Product:
    """A product that does not copy the matrix. With four to eight rows, MKL takes twice oneDNN's time."""
    if not _onednn_works():
        return partial(functional.linear, weight=weight, bias=bias)
    if _has_avx512():
        return partial(_onednn_product, weight=weight, bias=bias)
    return _swapped(weight, bias)


def side_by_side(products: Sequence[Product]) -> Product:
    return products[0] if len(products) == 1 else lambda x: torch.cat([each(x) for each in products], -1)


def in_slabs(kernel: Kernel, weight: Tensor, bias: Tensor | None) -> Product:
    """Packs a large matrix in slices of rows, so that it is never held twice in float32."""
    slabs = weight.split(SLAB) if bias is None else [weight]
    return side_by_side([kernel(slab.float(), bias) for slab in slabs])


def agrees(kernel: Kernel, tolerance: float) -> bool:
    generator = torch.Generator().manual_seed(0)
    weight, bias = torch.randn(521, 400, generator=generator) / 20, torch.randn(521, generator=generator)
    shapes = (), (1, 1), (5, 1), (3, 47), (_WORTH_UNPACKING,)
    inputs = [torch.randn(*rows, 400, generator=generator) for rows in shapes]
    product = kernel(weight, bias)
    return all(torch.allclose(product(x), functional.linear(x, weight, bias), 0, tolerance) for x in inputs)


def _checked(name: str, kernel: Kernel, tolerance: float) -> Kernel | None:
    return kernel if fast_paths.passes(name, partial(agrees, kernel, tolerance), optional=True) else None


def _onednn_works() -> bool:
    return _checked("oneDNN's product", _onednn_unpacked, 1e-4) is not None


def _prefers_onednn() -> bool:
    """Whether oneDNN is quicker for many rows. Without AVX-512, MKL is the quicker on AMD too."""
    return is_amd() and _has_avx512() and _onednn_works()


def exact_kernel() -> Kernel | None:
    options = [("MKL's packed product", _mkl), ("oneDNN's packed product", _onednn)]
    return next(filter(None, (_checked(*each, 1e-4) for each in options[:: -1 if is_amd() else 1])), None)


def half_kernel() -> Kernel | None:
    return _checked("The float16 product", _half_weights, 5e-3)


def bfloat16_kernel() -> Kernel | None:
    return _checked("The bfloat16 product", _bfloat16, 0.05) if processor_has_bfloat16() else None
