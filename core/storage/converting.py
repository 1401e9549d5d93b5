"""Turns parsed JSON into a dataclass."""

from typing import TypeVar

import msgspec

from core.jobs.errors import ClozelabError

T = TypeVar("T")


def from_json(stored: object, kind: type[T], problem: str) -> T:
    """`problem` begins the error's message, and names the file. The cause and its place follow."""
    try:
        return msgspec.convert(stored, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ClozelabError(f"{problem}: {error}.") from error
