"""Checks a call's arguments against its signature, which Python does not do.

A notebook hands over numpy's numbers, and columns with gaps. The first are taken as Python's own, and a gap
is named before it can be read as the word "nan".
"""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from numbers import Real
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from core.jobs.errors import ClozelabError

_IN_WORDS = {os.PathLike: "a name or a path", float: "a number", int: "a whole number", str: "a text"}


def checked_call(
    function: Callable[..., object], given: Sequence[object], named: Mapping[str, object]
) -> dict[str, Any]:
    """Every argument by its name."""
    signature, kinds = inspect.signature(function), _kinds_by_name(function)
    arguments = signature.bind(*given, **named).arguments
    arguments |= arguments.pop("options", {})
    checked = {}
    for name, value in arguments.items():
        is_optional = name in signature.parameters and signature.parameters[name].default in ("", (), False)
        if not (value is None and is_optional):  # None may stand for "nothing here"
            checked[name] = _checked(name, _plain(value), kinds[name]) if name in kinds else value
    return checked


@cache
def _kinds_by_name(function: Callable[..., object]) -> dict[str, set[Any]]:
    hints = get_type_hints(function)
    for options in get_args(hints.pop("options", None)):
        hints |= get_type_hints(options)
    return {
        name: {
            get_origin(each) or each
            for each in (get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint])
        }
        for name, hint in hints.items()
    }


def _plain(value: Any) -> Any:
    """numpy's, torch's and pandas' numbers and columns, as Python's."""
    if hasattr(value, "tolist") and getattr(value, "ndim", 2) <= 1:
        return value.tolist()
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


def _checked(name: str, value: Any, kinds: set[Any]) -> Any:
    for number, each in enumerate(value if isinstance(value, list | tuple) else (), 1):
        if each is None or (isinstance(each, float) and math.isnan(each)):
            raise ClozelabError(f"Item {number} of {name} is missing ({each}). Leave it out.")
    if bool in kinds or isinstance(value, tuple(kinds)):
        return value
    if isinstance(value, Real) and (float in kinds or (int in kinds and float(value).is_integer())):
        return value if float in kinds else int(float(value))
    if value is not None and (Sequence in kinds or (isinstance(value, int) and name.endswith("_column"))):
        return value
    wanted = next((words for kind, words in _IN_WORDS.items() if kind in kinds), "a list")
    raise ClozelabError(f"{name} must be {wanted}, not {value!r:.60}.")
