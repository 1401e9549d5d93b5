"""What the user may settle about reading a file."""

from dataclasses import dataclass
from typing import Self

from core.jobs.errors import ClozelabError
from core.storage.converting import from_json

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " ", "none": ""}
TEXT_BREAKS = {"line": "a text on each line", "blank": "an empty line between texts"}


@dataclass(frozen=True)
class ReadOptions:
    """What is None is guessed. Columns go by name or number; a `pair` of "" means that there is none."""

    text: str | None = None
    pair: str | None = None
    label: str | None = None
    header: bool | None = None
    encoding: str | None = None
    separator: str | None = None  # a name in SEPARATORS, or one character
    documents: str | None = None  # how plain text is divided: a name in TEXT_BREAKS
    skip_labels: tuple[str, ...] = ()
    whole_labels: bool = False  # `a|b` is one class, and not two
    allow_skipping: bool = False  # even most of the rows
    split: str | None = None  # of a JSON object with a list for each; several are joined by +

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        separator = self.separator
        if separator not in (None, *SEPARATORS) and (
            len(str(separator)) != 1 or separator in ('"', "\r", "\n")
        ):
            raise ClozelabError(f"The separator must be one character, or one of: {', '.join(SEPARATORS)}.")
        if self.documents not in (None, *TEXT_BREAKS):
            raise ClozelabError(f"What divides the texts must be one of: {', '.join(TEXT_BREAKS)}.")

    @property
    def columns(self) -> tuple[str | None, str | None, str | None]:
        return self.text, self.pair or None, self.label

    @classmethod
    def of_stored(cls, stored: object) -> Self:
        return from_json(stored, cls, "The stored settings for reading the data are damaged")


def check_encoding(name: str | None) -> None:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise ClozelabError(
            f"“{name}” is not an encoding. Give one such as utf-8, cp1252, cp1251, shift_jis or gb18030."
        ) from None
