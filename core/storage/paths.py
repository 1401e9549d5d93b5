"""Where the user's data lives."""

import os
import re
from datetime import datetime
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    override = os.environ.get("CLOZELAB_HOME")
    if override:
        return Path(override).expanduser().absolute()
    return platformdirs.user_data_path("clozelab", appauthor=False)


def runs_folder() -> Path:
    return data_folder() / "runs"


def tokenizers_folder() -> Path:
    return data_folder() / "tokenizers"


def datasets_folder() -> Path:
    return data_folder() / "datasets"


def evaluations_folder() -> Path:
    return data_folder() / "evaluations"


def experiments_folder() -> Path:
    return data_folder() / "experiments"


def corpora_folder() -> Path:
    return data_folder() / "corpora"


def lessons_folder() -> Path:
    return data_folder() / "lessons"


def packed_models_folder() -> Path:
    """Models that came in a class pack."""
    return data_folder() / "models"


def dated_name(name: str, moment: datetime) -> str:
    """A folder name that sorts by time and is safe on every system."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60]
    return f"{moment:%Y%m%d-%H%M%S}-{slug}"


def path_of(file: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(file))  # noqa: PTH111 - pathlib raises on an unknown user
