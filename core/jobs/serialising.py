"""Requests, events and results as bytes, so that a job can run in another process. Nothing is pickled.

They become JSON, in which whatever JSON lacks is a pair of a type's name and its contents. Only Clozelab's
own records can be named, so bytes from elsewhere cannot call any other code.
"""

import base64
import json
import sys
from array import array
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

import msgspec
import numpy as np

from core.jobs.errors import ClozelabError
from core.jobs.requests import Request

_CORE = __name__.removesuffix("jobs.serialising")
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}


def to_bytes(value: object) -> bytes:
    return json.dumps(_written(value), separators=(",", ":")).encode()


def from_bytes(data: bytes) -> Any:
    try:
        return json.loads(data, object_hook=_read)
    except (ValueError, TypeError, LookupError, AttributeError, ImportError, RecursionError) as error:
        raise ClozelabError(f"This is no request or event of this version of Clozelab: {error}.") from error


def _written(value: Any) -> object:
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, array):
        return list(map(_written, value))
    if kind in _COLLECTIONS.values():
        return {kind.__name__: list(map(_written, value))}
    if isinstance(value, Mapping):
        return {"dict": [list(map(_written, pair)) for pair in value.items()]}
    if isinstance(value, PurePath):
        return {"path": str(value)}
    if kind is bytes:
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {"array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
    return {f"{kind.__module__.removeprefix(_CORE)}:{kind.__name__}": list(map(_written, _contents(value)))}


def _contents(value: Any) -> list[object]:
    if isinstance(value, Enum):
        return [value.value]
    if isinstance(value, str | int):  # one that remembers more, as a table's cell does
        names = [*getattr(value, "__slots__", ()), *getattr(value, "__dict__", ())]
        plain = str.__str__(value) if isinstance(value, str) else int(value)
        return [plain, {name: getattr(value, name) for name in names if not name.startswith("_")}]
    return [getattr(value, name) for name in _field_names(type(value))]


def _field_names(kind: Any) -> list[str]:
    if is_dataclass(kind):
        return [each.name for each in fields(kind) if each.init]
    if issubclass(kind, msgspec.Struct):
        return list(kind.__struct_fields__)
    if issubclass(kind, tuple):
        return list(kind._fields)
    raise TypeError(f"{kind.__name__} is not plain data")


def _read(tagged: dict[str, Any]) -> object:
    ((name, contents),) = tagged.items()
    if name == "array":
        dtype, shape, data = contents
        return np.frombuffer(base64.b64decode(data), dtype).reshape(shape).copy()
    if built_in := {**_COLLECTIONS, "dict": dict, "path": Path, "bytes": base64.b64decode}.get(name):
        return built_in(contents)
    kind = _class_named(name)
    if issubclass(kind, Enum):
        return kind(*contents)
    if issubclass(kind, str | int):
        value = kind(contents[0])
        for attribute, inner in contents[1].items():
            setattr(value, attribute, inner)
        return value
    return kind(**dict(zip(_field_names(kind), contents, strict=True)))


@cache
def _class_named(name: str) -> Any:
    """It is in `core`. Or it was added from outside: beside a request, or as a subclass of one in `core`."""
    module, _, own = name.partition(":")
    kind: Any = vars(sys.modules[module]).get(own) if module in sys.modules else None
    is_added = isinstance(kind, type) and (
        any(each.__module__.startswith(_CORE) for each in kind.__mro__)
        or any(each.__module__ == module for each in all_subclasses(Request))
    )
    module = module if is_added else import_module(_CORE + module).__name__
    kind = getattr(sys.modules[module], own)
    if not isinstance(kind, type) or kind.__module__ != module:
        raise TypeError(f"{name} is not plain data")
    return kind


def all_subclasses(base: type[object]) -> set[type]:
    return {each for child in base.__subclasses__() for each in (child, *all_subclasses(child))}
