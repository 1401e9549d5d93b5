"""From a call's arguments to a request. Python does not check their types, so this does.

A notebook hands over numpy's numbers, and columns with gaps. The first are taken as Python's own, and a gap
is named before it can be read as the word "nan".
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from clozelab._data import DataInMemory, is_table, items_of, plain
from clozelab._model import Model, with_compute_of
from core.jobs.errors import ClozelabError
from core.jobs.options import DATA_ROLES, REQUIRED, Parameter, from_arguments, parameters_of
from core.jobs.requests import Request
from core.storage.paths import path_of

Asked = TypeVar("Asked", bound=Request)
File: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = File | Iterable[Any] | Sized  # files, texts, dictionaries, or a data frame
_IN_WORDS = {
    Path: "a name or a path",
    float: "a number",
    int: "a whole number",
    str: "a text",
    bool: "True or False",
}


def type_of(parameter: Parameter) -> str:
    """What the library takes for it, as an annotation."""
    role = parameter.option.role
    one = "Model | File" if role == "model" else "File" if parameter.kind is Path else parameter.kind.__name__
    if role in DATA_ROLES:
        one = "Data"
    elif parameter.values is not None:
        one = "Iterable[Any]" if parameter.option.parse else f"Iterable[{one}]"
    return one + " | None" * (parameter.default is None)


@contextmanager
def request_of(kind: type[Asked], given: Mapping[str, Any]) -> Iterator[Asked]:
    """None stands for the default, where there is one. Data from memory lasts until the block ends."""
    parameters = parameters_of(kind)
    given = {
        name: value
        for name, value in given.items()
        if value is not None or parameters[name].default is REQUIRED
    }
    if isinstance(given.get("model"), Model) and "packing" in parameters:
        given = with_compute_of(given["model"], given)
    with DataInMemory(is_kept=getattr(kind, "keeps_data", False)) as memory:
        yield from_arguments(
            kind, {name: _value(parameters[name], value, memory) for name, value in given.items()}
        )


def _value(parameter: Parameter, value: Any, memory: DataInMemory) -> object:
    if parameter.option.role in DATA_ROLES:
        return _data(parameter, value, memory)
    if parameter.values is None:
        return _one(parameter, parameter.name, plain(value))
    if is_table(value) and parameter.option.role != "mapping":  # it would give its columns' names
        raise ClozelabError("Give a list of texts, such as one column of a table, and not the whole table.")
    is_mapping = parameter.option.role == "mapping" and hasattr(value, "items")
    items = items_of(parameter.name, list(value.items()) if is_mapping else value)
    if not items and parameter.default is REQUIRED:
        raise ClozelabError(f"There are no {parameter.name}.")
    return tuple(
        each  # such as a pair of a number and a label, which only the option itself can judge
        if parameter.option.parse and not isinstance(each, str | int | os.PathLike)
        else _one(parameter, f"Item {at} of {parameter.name}", each)
        for at, each in enumerate(items, 1)
    )


def _one(parameter: Parameter, name: str, value: Any) -> object:
    kind, role = parameter.kind, parameter.option.role
    if isinstance(value, Model) and role == "model":
        return value._source
    if kind is Path and isinstance(value, str | os.PathLike):
        return path_of(value)
    # A column's number, or an answer of digits. But a number among texts is a slip.
    numbers = (int,) * (role != "model") if parameter.values is None else (int, float) * (not role)
    if kind is str and (isinstance(value, str | os.PathLike) or (type(value) in numbers)):
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if kind is bool and value in (0, 1):
        return bool(value)
    if isinstance(value, int | float) and (kind is float or (kind is int and value % 1 == 0)):
        return kind(value)
    raise ClozelabError(f"{name} must be {_IN_WORDS[Path if role == 'model' else kind]}, not {value!r:.60}.")


def _data(parameter: Parameter, value: Any, memory: DataInMemory) -> object:
    if value is None:
        raise ClozelabError(f"{parameter.name} must be a file's name or data, not None.")
    found = memory.files_for(parameter, value)
    if not found and (parameter.default is REQUIRED or parameter.values is None):
        raise ClozelabError(f"The list for {parameter.name} is empty. Give at least one file or example.")
    if parameter.values is None and len(found) > 1:
        raise ClozelabError(f"Give one file, and not {len(found)}: {parameter.name} takes only one.")
    return found[0] if parameter.values is None else found
