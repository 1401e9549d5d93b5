"""Unexpected errors go to a log file, with what a bug report needs."""

import platform
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from core import __version__
from core.storage.paths import data_folder

_MAX_BYTES = 1_000_000


def log_path() -> Path:
    return data_folder() / "errors.log"


def log_crash(error: BaseException) -> str:
    """Append the error to the log, and return the same details."""
    details = (
        f"{datetime.now():%Y-%m-%d %H:%M:%S} Clozelab {__version__}, "
        f"Python {platform.python_version()}, {platform.platform()}\n"
        + "".join(traceback.format_exception(error))
    )
    path = log_path()
    # A log that cannot be written must not hide the error that it was meant to record.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_size > _MAX_BYTES:
            path.replace(path.with_suffix(".old.log"))
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(details + "\n")
    return details
