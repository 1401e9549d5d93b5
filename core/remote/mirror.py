"""A host keeps each file under a folder of ours, at the path that it has here.

So `/home/ann/a.csv` is `ROOT/home/ann/a.csv` there, and `C:\\a.csv` is `ROOT/C:/a.csv`. The server works in
the copy of our working folder, with the copy of our data folder. So a job finds there what it would here.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from core.data.files.sources import files_of
from core.storage.files import checksum

# The keys whose values may be paths, in run.json and in an adapter's settings
ADAPTER_KEY = "base_model_name_or_path"
MODEL_KEYS = frozenset({"model", "base", "tokenizer", "student", "teacher", ADAPTER_KEY})
PATH_KEYS = MODEL_KEYS | {"file", "more_files", "train", "more_train", "validation", "test", "texts", "paths"}
_NETWORK = "UNC:"
_SMALL = 2**20  # bytes; such a file is quicker to read again than to trust by its times


def below_root(path: PurePath) -> str:
    name = path.as_posix()
    return _NETWORK + name[1:] if path.drive.startswith("\\") else name.lstrip("/")


def whole_path(path: Path) -> Path:
    return path.resolve() if ".." in path.parts else path.absolute()


@dataclass(frozen=True)
class Mirror:
    root: str
    working: Path  # the folder here whose copy the server works in
    is_windows: bool = os.name == "nt"

    def there(self, path: Path) -> str:
        return f"{self.root}/{below_root(whole_path(path))}"

    def as_given(self, source: Path) -> str:
        """A relative path stays so, since results name files as the user did. Parallel files stay a pair."""
        return ",".join(
            path.as_posix()
            if not path.anchor and ".." not in path.parts and Path.cwd() == self.working
            else self.there(path)
            for path in files_of(source)
        )

    def here(self, content: bytes) -> bytes:
        """JSON from the host, with this computer's paths. The root has a random part, so no text has it."""
        root = json.dumps(self.root)[1:-1].encode()
        if not self.is_windows:
            return content.replace(root, b"")
        whole = b'"' + re.escape(root) + rb'/(?:[^"\\]|\\.)*"'
        content = re.sub(whole, lambda found: _with_backslashes(found[0], root), content)
        return _without_root(content, root)


def _without_root(content: bytes, root: bytes) -> bytes:
    return content.replace(b"%s/%s" % (root, _NETWORK.encode()), b"/").replace(root + b"/", b"")


def _with_backslashes(content: bytes, root: bytes) -> bytes:
    return _without_root(content, root).replace(b"/", b"\\\\")


def with_paths(record: Any, change: Callable[[str, Path], str], key: str = "") -> Any:
    """A copy of stored JSON, in which `change` has been given each absolute path with its key."""
    if isinstance(record, dict):
        return {name: with_paths(value, change, name) for name, value in record.items()}
    if isinstance(record, list):
        return [with_paths(value, change, key) for value in record]
    is_path = key in PATH_KEYS and isinstance(record, str) and Path(record).is_absolute()
    return change(key, Path(record)) if is_path else record


def paths_in(record: Mapping[str, Any]) -> list[tuple[str, Path]]:
    """The files and models that a run is made from. Its scores also name files, but only as captions."""
    found = list[tuple[str, Path]]()

    def note(key: str, source: Path) -> str:
        found.extend((key, path) for path in files_of(source))
        return ""

    with_paths({key: value for key, value in record.items() if key not in ("best", "before_stop")}, note)
    return found


def checksum_of(path: Path) -> str:
    found = path.stat()
    if found.st_size < _SMALL:
        return checksum(path)
    return _remembered(path, (found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino))


@lru_cache(maxsize=4096)
def _remembered(path: Path, _stamp: tuple[int, ...]) -> str:
    return checksum(path)
