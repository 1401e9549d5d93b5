"""Every kind of request and event, filled from its declared types. The window's tests send real ones."""

import inspect
import math
import pkgutil
from collections import abc
from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import core
from core.data.files.cells import Cell
from core.data.files.table import Line
from core.evaluation.writing.names import Sweep
from core.experiments.design import Design, presets
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.options import Option
from core.jobs.requests import Request
from core.jobs.serialising import all_subclasses, from_bytes, to_bytes
from core.models.new.shapes import SIZES, Shape
from core.operations import OPERATIONS

for module in pkgutil.walk_packages(core.__path__, "core."):
    import_module(module.name)
KINDS = sorted(
    (
        each
        for each in all_subclasses(Request) | all_subclasses(Event)
        if is_dataclass(each) and each.__module__.startswith("core.")
    ),
    key=lambda each: (each.__module__, each.__name__),
)
GIVEN = {
    str: "a",
    bytes: b"\0\xff",
    int: 1,
    float: 0.5,
    bool: True,
    Any: "a",
    object: "a",
    Path: Path("a/b"),
    np.ndarray: np.arange(6, dtype=np.float32).reshape(2, 3),
    Design: presets()["masking"],
    Shape: SIZES["tiny"],
    Request: OPERATIONS["doctor"](),
    Sweep: Sweep("top-k"),
}


def filled(kind):
    """It fails for a type that is no plain data, such as a function or a tensor."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        option = inner[-1] if isinstance(inner[-1], Option) else Option("")
        return (
            next(iter(option.choices), None)
            or (option.lowest and math.ceil(option.lowest))
            or filled(inner[0])
        )
    if (origin or kind) in GIVEN:
        return GIVEN[origin or kind]
    if origin in (Union, UnionType):
        return [filled(each) for each in inner if each is not NoneType][-1]
    if origin is Literal:
        return inner[0]
    if origin in (dict, abc.Mapping):
        return {filled(inner[0]): filled(inner[1])}
    if origin in (tuple, list, frozenset, abc.Sequence, abc.Collection, abc.Iterable):
        return (origin if origin in (list, frozenset) else tuple)(
            filled(each) for each in inner if each is not ...
        )
    if hasattr(origin, "__value__"):  # numpy's NDArray
        return GIVEN[np.ndarray]
    if issubclass(kind, Enum):
        return next(iter(kind))
    assert is_dataclass(kind) or issubclass(kind, tuple | msgspec.Struct), f"{kind} is not plain data"
    taken = inspect.signature(kind).parameters
    values = {
        name: filled(hint)
        for name, hint in get_type_hints(kind, include_extras=True).items()
        if name in taken
    }
    try:
        return kind(**values)
    except ClozelabError:  # its options depend on each other
        return kind(
            **{name: value for name, value in values.items() if taken[name].default is taken[name].empty}
        )


def assert_same(first, second):
    assert type(first) is type(second)
    if is_dataclass(first):
        first, second = (
            {each.name: getattr(own, each.name) for each in fields(own)} for own in (first, second)
        )
    if isinstance(first, dict):
        first, second = list(first.items()), list(second.items())
    if isinstance(first, list | tuple):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_equal(first, second)


def test_the_registry_is_among_them():
    assert set(KINDS) > {*OPERATIONS.values(), *(each.result for each in OPERATIONS.values())}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_it_survives_a_trip_through_bytes(kind):
    value = filled(kind)
    assert_same(from_bytes(to_bytes(value)), value)


_LEAVES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(categories=["L", "Cs", "Cc"]))
)


@given(
    st.recursive(
        _LEAVES,
        lambda own: (
            st.lists(own) | st.tuples(own, own) | st.dictionaries(st.tuples(st.text(), st.integers()), own)
        ),
        max_leaves=8,
    )
)
def test_any_plain_value_does(value):
    assert_same(from_bytes(to_bytes(value)), value)


def test_a_cell_and_a_line_keep_what_they_remember():
    cell, line = from_bytes(to_bytes([Cell("a b", ["a", "b"]), Line.of("more.csv", 2, 10)]))
    assert (cell, cell.value, int(line), str(line)) == ("a b", ["a", "b"], 12, "more.csv:2")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b'{"os:system":["x"]}',
        b'{"jobs.serialising:Path":["x"]}',
        b'{"storage.files:write_json":[]}',
        b'{"text.backend.tokenizer:Tokenizer":[]}',
        b'{"array":["O",[1],"AAAAAAAAAAA="]}',
        b'{"jobs.events:Progress":[]}',
    ],
)
def test_bytes_that_name_anything_else_are_refused(data):
    with pytest.raises(ClozelabError, match="no request or event"):
        from_bytes(data)
