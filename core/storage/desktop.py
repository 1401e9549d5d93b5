"""What the window remembers between starts, besides work: a folder, recent files, and a first launch."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from core.jobs.errors import ClozelabError
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, write_json
from core.storage.paths import data_folder

FORMAT = 1
_MOST_RECENT = 10


@dataclass(frozen=True)
class RecentFile:
    path: str
    page: str  # the id of the one that opened it


@dataclass(frozen=True)
class Desktop:
    folder: str = ""  # of the last file dialog
    recent: tuple[RecentFile, ...] = ()
    lessons: tuple[str, ...] = ()  # the files of the user's own
    lessons_offered: bool = False
    is_maximised: bool = False


def _path() -> Path:
    return data_folder() / "desktop.json"


def load_desktop() -> Desktop:
    """It holds only conveniences, so a file that cannot be read counts as empty."""
    try:
        return from_json(read_versioned_json(_path(), FORMAT), Desktop, "")
    except (ClozelabError, OSError):
        return Desktop()


def remember(**changes: Any) -> None:
    with suppress(OSError):
        write_json(_path(), {"format": FORMAT, **asdict(replace(load_desktop(), **changes))})


def remember_file(path: Path, page: str) -> None:
    opened = RecentFile(str(path.absolute()), page)
    others = (each for each in load_desktop().recent if each.path != opened.path)
    remember(recent=(opened, *others)[:_MOST_RECENT])
