"""From stored JSON to a dataclass, with its types checked."""

from pathlib import Path
from typing import Any

import msgspec

from core.jobs.errors import ClozelabError
from core.jobs.events import T


def from_json(stored: object, kind: type[T], problem: str) -> T:
    """`problem` begins the error's message, and names the file. The cause and its place follow."""
    try:
        return msgspec.convert(stored, kind, dec_hook=_path)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ClozelabError(f"{problem}: {error}.") from error


def _path(_kind: type, value: Any) -> Path:
    return Path(value)
