"""Where the user's data lives."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    override = os.environ.get("CLOZELAB_HOME")
    if override:
        return Path(override).expanduser().absolute()
    return platformdirs.user_data_path("clozelab", appauthor=False)


def runs_folder() -> Path:
    return data_folder() / "runs"
