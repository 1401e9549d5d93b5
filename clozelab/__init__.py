"""Clozelab as a library. Each function has its command's name and options: see docs/library.md.

Importing it loads neither torch nor Qt. Only the names in `__all__` are public.
"""

from clozelab import _printing  # noqa: F401 - it registers how results print
from clozelab._functions import function_for
from clozelab._load import load
from clozelab._model import Model
from clozelab._running import ClozelabWarning, Interrupted
from core import __version__
from core.jobs.errors import ClozelabError
from core.jobs.requests import Result
from core.operations import OPERATIONS

__all__ = ["ClozelabError", "ClozelabWarning", "Interrupted", "Model", "Result", "__version__", "load"]
__all__.extend(OPERATIONS)


def __getattr__(name: str) -> object:
    """The functions are made from the operations. Editors and type checkers find them in `__init__.pyi`."""
    if name not in OPERATIONS:
        raise AttributeError(f"module 'clozelab' has no attribute {name!r}")
    return function_for(name, OPERATIONS[name])


def __dir__() -> list[str]:
    return sorted({*__all__, *OPERATIONS})
