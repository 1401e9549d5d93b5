"""Reads the tensors of a checkpoint, under the names that the key tables use."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeAlias
from zipfile import is_zipfile

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from core.jobs.errors import ClozelabError, expected_message
from core.models.architecture import Architecture, Key
from core.models.sources.locating import weight_paths

Reader: TypeAlias = Callable[[], Tensor]
Stored: TypeAlias = dict[str, Reader]  # each is read when it is wanted
_OLD_NORM_NAMES = {"gamma": "weight", "beta": "bias"}
# What safetensors, and torch's zip and pickle readers, raise for a bad file
_DAMAGE = (SafetensorError, UnpicklingError, RuntimeError, EOFError, OSError, IndexError, struct.error)


def read_tensors(folder: Path) -> dict[str, Tensor]:
    return {
        name: read()
        for path in weight_paths(folder)
        for name, read in open_weights(path, mapped=False).items()
    }


def read_weights(folder: Path, architecture: Architecture, body_keys: list[Key], *, mapped: bool) -> Stored:
    stored = {
        name: read
        for path in weight_paths(folder)
        for name, read in open_weights(path, mapped=mapped).items()
    }
    prefix = architecture.prefix
    body_alone = not any(name.startswith(prefix) for name in stored)
    tensors = {}
    for name, tensor in stored.items():
        layer, dot, part = name.rpartition(".")
        added = prefix if body_alone and name != architecture.output_key else ""
        tensors[f"{added}{layer}{dot}{_OLD_NORM_NAMES.get(part, part)}"] = tensor
    tensors = {name: each.clone for name, each in architecture.implied_tensors().items()} | tensors
    for alias, name in architecture.aliases.items():
        is_table = "embed_tokens" in alias and alias in tensors and name in tensors
        if is_table and not torch.equal(tensors[alias](), tensors[name]()):
            raise ClozelabError(f"In {folder}, {alias} is not the same as {name}, which is not supported.")
        # An untied head uses the bias stored beside its matrix, even if the other name is there too.
        if alias in tensors and (name not in tensors or name.endswith("bias")):
            tensors[name] = tensors[alias]

    expected = {key.stored for key in body_keys}
    in_body = re.compile(f"{re.escape(prefix)}(?:{architecture.body_pattern})")
    missing = sorted(expected - tensors.keys())
    unknown = sorted(name for name in tensors.keys() - expected if in_body.match(name))
    if missing or unknown:
        problem = (
            f"lack {missing[0]}" if missing else f"hold {unknown[0]}, which the architecture does not have"
        )
        raise ClozelabError(f"The weights in {folder} do not fit its config.json: they {problem}.")
    return tensors


def open_weights(path: Path, *, mapped: bool) -> Stored:
    with _naming_damage(path):
        if path.suffix == ".safetensors":
            file = safe_open(path, "pt", backend="mmap" if mapped else "pread")
            return {name: partial(_read, file, name, path) for name in file.keys()}  # noqa: SIM118
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=is_zipfile(path))
    if not isinstance(tensors, dict):
        raise ClozelabError(f"{path} holds a {type(tensors).__name__}, not weights by name.")
    return {
        str(name): value.detach if mapped else value.clone
        for name, value in tensors.items()
        if isinstance(value, Tensor)
    }


def _read(file: Any, name: str, path: Path) -> Tensor:
    with _naming_damage(path):
        tensor: Tensor = file.get_tensor(name)
    return tensor


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if expected_message(error):
            raise
        raise ClozelabError(
            f"{path} is cut off, damaged, or holds more than plain weights. "
            "Replace it; or, if it was downloaded, delete it and download the model again."
        ) from error
