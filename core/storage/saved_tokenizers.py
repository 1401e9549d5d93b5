"""Tokenizers that the user has trained: folders in the Hugging Face layout. See docs/formats.md."""

import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from core.jobs.errors import ClozelabError
from core.storage.converting import from_json
from core.storage.files import read_versioned_json, staged_folder, write_json
from core.storage.paths import dated_name, tokenizers_folder

FORMAT = 1
_RECORD = "trained.json"


@dataclass(frozen=True)
class _Record:
    name: str = ""
    created: str = ""


@dataclass(frozen=True)
class SavedTokenizer:
    folder: Path
    name: str
    created: str

    @classmethod
    def create(cls, name: str, description: Mapping[str, object], write: Callable[[Path], None]) -> Self:
        now = datetime.now().astimezone()
        stem = dated_name(name, now)
        choices = (tokenizers_folder() / (f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
        folder = next(each for each in choices if not each.exists())
        record = {"format": FORMAT, "name": name, "created": now.isoformat(timespec="seconds"), **description}
        with staged_folder(folder) as staged:
            write(staged)
            write_json(staged / _RECORD, record)
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        path = folder / _RECORD
        record = from_json(read_versioned_json(path, FORMAT), _Record, f"{path} is damaged")
        return cls(folder, record.name or folder.name, record.created[:16].replace("T", " "))


def saved_tokenizers() -> list[SavedTokenizer]:
    """The saved tokenizers that can be read, newest first."""
    found = []
    for record in sorted(tokenizers_folder().glob(f"[!.]*/{_RECORD}"), reverse=True):
        with suppress(ClozelabError, OSError):
            found.append(SavedTokenizer.open(record.parent))
    return found
