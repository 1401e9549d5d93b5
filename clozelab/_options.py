"""The options that several functions share. Their names are those of the commands' flags."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from core.data.files.sources import check_source
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import T
from core.models.units import Units, parse_units
from core.storage.compute import Compute

File: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = File | Sequence[File]


class ComputeOptions(TypedDict, total=False):
    device: str
    precision: str
    packing: bool


class DataOptions(TypedDict, total=False):
    text_column: str | None
    pair_column: str | None
    label_column: str | None
    header: bool | None
    encoding: str | None
    separator: str | None
    documents: str | None
    skip_labels: Sequence[str]
    whole_labels: bool
    allow_skipping: bool
    split: str | None


def check_options(options: Mapping[str, object], known: type) -> None:
    """Python does not check keywords against a TypedDict."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"There is no option “{min(unknown)}”. The options are in docs/library.md.")


def only(options: Mapping[str, object], known: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in known.__annotations__}


def compute_of(options: Mapping[str, object]) -> Compute:
    return Compute(**only(options, ComputeOptions))


def reading_of(options: Mapping[str, object]) -> ReadOptions:
    given = only(options, DataOptions)
    for role in ("text", "pair", "label"):
        column = given.pop(f"{role}_column", None)
        given[role] = None if column is None else str(column)  # a column may be given by its number
    if given.get("separator") == r"\t":
        given["separator"] = "tab"
    given["skip_labels"] = several(given.get("skip_labels", ()))
    return ReadOptions(**given)


def several(given: object) -> tuple[str, ...]:
    """One by itself is a list of one, and not a list of its letters."""
    return tuple(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


def one_of(name: str, given: str, choices: Sequence[T]) -> T:
    if given not in choices:
        raise ClozelabError(f"{name} must be one of {', '.join(map(str, choices))}, not “{given}”.")
    return choices[choices.index(given)]


def units_of(given: object) -> Units:
    return parse_units(given if isinstance(given, Iterable) and not isinstance(given, str) else [given])


def path_of(file: File) -> Path:
    return Path(os.path.expanduser(file))  # noqa: PTH111 - pathlib raises on an unknown user


def existing(files: Files) -> tuple[Path, ...]:
    """Checked at once, since a download may come next and take minutes."""
    paths = tuple(map(path_of, several(files)))
    for path in paths:
        check_source(path)
    return paths


def one_file(files: Files, why: str) -> Path:
    first, *more = data_files(files)
    if more:
        raise ClozelabError(f"Give one file, and not {len(more) + 1}: {why}.")
    return first


def data_files(files: Files) -> tuple[Path, ...]:
    """Where data is needed. A list of files means all of them."""
    given = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if not given:
        raise ClozelabError("The list of files is empty. Give at least one file.")
    if others := [each for each in given if not isinstance(each, str | os.PathLike)]:
        raise ClozelabError(f"Give a file's name or a list of them, and not {others[0]!r:.60}.")
    paths = existing(given)
    if len({path.resolve() for path in paths}) < len(paths):
        raise ClozelabError("A file is in the list twice, so its examples would count twice. Give each once.")
    return paths
