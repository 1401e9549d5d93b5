"""What every kind of run writes about itself."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from core import __version__
from core.data.examples import LabelledData
from core.data.files.sources import absolute_name, source_checksum
from core.storage.compute import Compute
from core.storage.converting import from_json

_SAYS_NOTHING = ("train", "training", "data", "input", "dev", "test", "val", "valid", "validation")


def versions() -> dict[str, str]:
    return {"clozelab": __version__, "python": platform.python_version()} | {
        library: version(library) for library in ("torch", "tokenizers", "safetensors", "numpy")
    }


def data_name(path: Path) -> str:
    stem = path.absolute().name.partition(".")[0]
    return f"{path.absolute().parent.name}/{stem}" if stem.lower() in _SAYS_NOTHING else stem


def describe_data(files: Sequence[LabelledData]) -> list[dict[str, object]]:
    """The training file comes first."""
    return [
        {
            "role": "validation" if index else "train",
            "file": absolute_name(data.path),
            **({"more_files": list(map(absolute_name, data.more))} if data.more else {}),
            "sha256": source_checksum(data.source),
            "examples": len(data.examples),
            "columns": asdict(data.found),
        }
        for index, data in enumerate(files)
    ]


def as_stored(request: dict[str, Any]) -> dict[str, Any]:
    """run.json keeps a request's `Compute` as one string, under "device"."""
    compute = Compute(**request.pop("compute"))
    return request | {"device": str(compute)}


def stored_request(record: Mapping[str, Any]) -> dict[str, Any]:
    stored = from_json(record.get("request"), dict[str, Any], unrepeatable(record))
    return stored | {"compute": asdict(Compute.parse(str(stored.get("device", "auto"))))}


def unrepeatable(record: Mapping[str, Any]) -> str:
    return f"The run “{record.get('name')}” does not record how to repeat it"
