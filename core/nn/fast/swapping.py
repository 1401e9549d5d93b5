"""Swaps a module's methods for faster ones. Its parameters, their names and their order do not change."""

from typing import TypeVar

from torch import nn

Faster = TypeVar("Faster", bound=nn.Module)
_subclasses: dict[tuple[type, ...], type] = {}


def swap(module: nn.Module, faster: type[Faster]) -> Faster:
    """Put `faster` ahead of the module's own class, as `torch.nn.utils.parametrize` does with its class.

    Where a faster method does not apply, `super()` reaches the plain one.
    """
    if not isinstance(module, faster):
        bases = faster, type(module)
        if bases not in _subclasses:
            _subclasses[bases] = type(type(module).__name__, bases, {})
        module.__class__ = _subclasses[bases]
    assert isinstance(module, faster)
    return module
