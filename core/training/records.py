"""What every kind of run writes about itself."""

import platform
from importlib.metadata import version
from pathlib import Path

from core import __version__

_SAYS_NOTHING = ("train", "training", "data", "input", "dev", "test", "val", "valid", "validation")


def versions() -> dict[str, str]:
    return {"clozelab": __version__, "python": platform.python_version()} | {
        library: version(library) for library in ("torch", "tokenizers", "safetensors", "numpy")
    }


def data_name(path: Path) -> str:
    stem = path.absolute().name.partition(".")[0]
    return f"{path.absolute().parent.name}/{stem}" if stem.lower() in _SAYS_NOTHING else stem
