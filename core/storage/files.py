"""Atomic writes, so that a crash leaves the old version or the new one and never half of either."""

import errno
import hashlib
import json
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from core.jobs.errors import ClozelabError

T = TypeVar("T")
LOCKS_OPEN_FILES = sys.platform == "win32"


def _with_retries(action: Callable[[], T]) -> T:
    """Retries the call, since Windows cannot replace a file while another program reads it."""
    for attempt in range(9 * LOCKS_OPEN_FILES):  # five seconds in all
        with suppress(PermissionError):
            return action()
        time.sleep(0.01 * 2**attempt)
    return action()


def _beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")


def _flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def naming_failures(target: Path) -> Iterator[None]:
    """Puts the target's name into the error of a failed write."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or ".partial" in str(error.filename)):
            error.filename = str(target)
        raise


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `target` only once it is whole."""
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    staged = _beside(target)
    try:
        with naming_failures(target):
            yield staged
            _flush_to_disk(staged)
            _with_retries(lambda: staged.replace(target))
    finally:
        staged.unlink(missing_ok=True)


def write_json(target: Path, value: object) -> None:
    with staged_file(target) as staged:
        staged.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def set_aside(path: Path) -> Path:
    """Renames a damaged file to a name that is still free."""
    names = (
        path.with_suffix(f".unreadable{f'-{number}' * (number > 1)}{path.suffix}") for number in count(1)
    )
    return path.replace(next(name for name in names if not name.exists()))


def checksum(*paths: Path) -> str:
    """The SHA-256 of the files' bytes, end to end."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(_with_retries(path.read_bytes))
    except (ValueError, RecursionError) as error:
        raise ClozelabError(f"{path} is damaged: it is not valid JSON ({error}).") from error
    if not isinstance(value, dict):
        raise ClozelabError(f"{path} is damaged: it should hold a JSON object.")
    return value


def read_versioned_json(path: Path, newest_format: int) -> dict[str, Any]:
    value = read_json(path)
    version = value.get("format")
    if not isinstance(version, int):
        raise ClozelabError(f"{path} is damaged, or not Clozelab's: it has no format number.")
    if version > newest_format:
        raise ClozelabError(f"{path} was written by a newer Clozelab (format {version}). Update to open it.")
    return value


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which appears as `target` only once it is whole."""
    staged = _beside(target)
    staged.mkdir()
    try:
        with naming_failures(target):
            yield staged
            for path in filter(Path.is_file, staged.rglob("*")):
                _flush_to_disk(path)
            _with_retries(lambda: staged.rename(target))
    finally:
        shutil.rmtree(staged, ignore_errors=True)
