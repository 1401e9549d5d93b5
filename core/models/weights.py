"""Reads the tensors of a checkpoint, under the names that the key tables use."""

import re
import struct
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from core.jobs.errors import ClozelabError, expected_message
from core.models.architecture import Architecture, Key
from core.models.sources.locating import weight_paths

_OLD_NORM_NAMES = {"gamma": "weight", "beta": "bias"}
# What safetensors, and torch's zip and pickle readers, raise for a bad file
_DAMAGE = (SafetensorError, UnpicklingError, RuntimeError, EOFError, OSError, IndexError, struct.error)


def read_tensors(folder: Path) -> dict[str, Tensor]:
    return {name: tensor for path in weight_paths(folder) for name, tensor in _read_file(path).items()}


def read_weights(folder: Path, architecture: Architecture, body_keys: list[Key]) -> dict[str, Tensor]:
    stored, prefix = read_tensors(folder), architecture.prefix
    body_alone = not any(name.startswith(prefix) for name in stored)
    tensors = {}
    for name, tensor in stored.items():
        layer, dot, part = name.rpartition(".")
        added = prefix if body_alone and name != architecture.output_key else ""
        tensors[f"{added}{layer}{dot}{_OLD_NORM_NAMES.get(part, part)}"] = tensor
    tensors = architecture.implied_tensors() | tensors
    for alias, name in architecture.aliases.items():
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


def _read_file(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except _DAMAGE as error:
        if expected_message(error):
            raise
        raise ClozelabError(
            f"{path} is cut off, damaged, or holds more than plain weights. "
            "Replace it; or, if it was downloaded, delete it and download the model again."
        ) from error
    if not isinstance(tensors, dict):
        raise ClozelabError(f"{path} holds a {type(tensors).__name__}, not weights by name.")
    return {str(name): value for name, value in tensors.items() if isinstance(value, Tensor)}
