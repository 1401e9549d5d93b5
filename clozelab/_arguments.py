"""Checks a call's arguments against its signature, which Python does not do.

A notebook hands over numpy's numbers, and columns with gaps. The first are taken as Python's own, and a gap
is named before it can be read as the word "nan".
"""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from numbers import Real
from types import NoneType, UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin, get_type_hints

from core.jobs.errors import ClozelabError

_IN_WORDS = {
    os.PathLike: "a name or a path",
    float: "a number",
    int: "a whole number",
    str: "a text",
    bool: "True or False",
}
_Kinds: TypeAlias = dict[Any, tuple[Any, ...]]  # each type that is taken, with the types of its items


def checked_call(
    function: Callable[..., object], given: Sequence[object], named: Mapping[str, object]
) -> dict[str, Any]:
    """Every argument by its name. None stands for the default, where there is one."""
    signature, kinds = inspect.signature(function), _kinds_by_name(function)
    arguments = signature.bind(*given, **named).arguments
    needed = {name for name, each in signature.parameters.items() if each.default is each.empty}
    arguments |= arguments.pop("options", {})
    return {
        name: _checked(name, _plain(value), kinds[name]) if name in kinds else value
        for name, value in arguments.items()
        if value is not None or name in needed or name not in kinds or kinds[name].keys() & {NoneType, bool}
    }


@cache
def _kinds_by_name(function: Callable[..., object]) -> dict[str, _Kinds]:
    hints = get_type_hints(function)
    for options in get_args(hints.pop("options", None)):
        hints |= get_type_hints(options)
    return {name: _kinds_of(hint) for name, hint in hints.items()}


def _kinds_of(hint: Any) -> _Kinds:
    choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return {get_origin(each) or each: get_args(each) for each in choices}


def _plain(value: Any) -> Any:
    """numpy's, torch's and pandas' numbers and columns as Python's, and a generator as a list."""
    if hasattr(value, "tolist") and getattr(value, "ndim", 2) <= 1:
        return value.tolist()
    if type(value) is tuple:
        return tuple(map(_plain, value))
    return list(map(_plain, value)) if isinstance(value, list | Iterator) else value


def _checked(name: str, value: Any, kinds: _Kinds) -> Any:
    for number, each in enumerate(value if isinstance(value, list | tuple) else (), 1):
        if each is None or (isinstance(each, float) and math.isnan(each)):
            raise ClozelabError(f"Item {number} of {name} is missing ({each}). Leave it out.")
    if kinds.get(Sequence) in ((int,), (float,)):
        items, own = (
            value if isinstance(value, Iterable) and not isinstance(value, str) else [value],
            kinds[Sequence],
        )
        return [_checked(f"Each of {name}", each, {own[0]: ()}) for each in items]
    if isinstance(value, tuple(kinds)) or (bool in kinds and value in (None, 0, 1)):
        return value
    if isinstance(value, Real) and (float in kinds or (int in kinds and float(value).is_integer())):
        return value if float in kinds else int(float(value))
    if value is not None and Sequence in kinds:  # one by itself is a list of one
        return value if isinstance(value, Iterable | os.PathLike) or Iterable not in kinds else [value]
    if isinstance(value, int) and kinds.keys() <= {
        str,
        NoneType,
    }:  # a column's number, or an answer of digits
        return str(value)
    wanted = next((words for kind, words in _IN_WORDS.items() if kind in kinds), "a list")
    raise ClozelabError(f"{name} must be {wanted}, not {value!r:.60}.")
