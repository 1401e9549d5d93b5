"""Files that ship with the app: the style sheet, the icon, catalogues and samples."""

from importlib.resources import files
from pathlib import Path


def resource_path(name: str) -> Path:
    return Path(str(files(__name__).joinpath(name)))
