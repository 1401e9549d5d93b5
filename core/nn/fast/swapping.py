"""Swaps a module's methods for faster ones. Its parameters, their names and their order do not change."""

from functools import cache
from typing import TypeVar

from torch import nn

Faster = TypeVar("Faster", bound=nn.Module)


def swap(module: nn.Module, faster: type[Faster]) -> Faster:
    """Put `faster` ahead of the module's own class, as `torch.nn.utils.parametrize` does with its class.

    Where a faster method does not apply, `super()` reaches the plain one.
    """
    if not isinstance(module, faster):
        module.__class__ = _subclass(faster, type(module))
    assert isinstance(module, faster)
    return module


@cache
def _subclass(faster: type, plain: type) -> type:
    return type(plain.__name__, (faster, plain), {})
