"""What the user may settle about reading a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self, TypeAlias

from core.jobs.errors import ClozelabError
from core.jobs.options import Group, HasOptions, Option
from core.storage.converting import from_json

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " ", "none": ""}
TEXT_BREAKS = {"line": "a text on each line", "blank": "an empty line between texts"}


def check_encoding(name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError):
        raise ClozelabError(
            f"“{name}” is not an encoding. Give one such as utf-8, cp1252, cp1251, shift_jis or gb18030."
        ) from None
    return name


Encoding: TypeAlias = Annotated[
    str | None, Option("Of the files, such as cp1252. By default it is guessed.", parse=check_encoding)
]


def column_option(role: str, holds: str) -> Option:
    return Option(f"The name or number of the column with {holds}.", name=f"{role}_column")


@dataclass(frozen=True)
class ReadOptions(HasOptions):
    """What is None is guessed. A `pair` of "" means that there is none."""

    text: Annotated[str | None, column_option("text", "the text, words or question")] = None
    pair: Annotated[str | None, column_option("pair", "the second text or context")] = None
    label: Annotated[str | None, column_option("label", "the target")] = None
    header: Annotated[bool | None, Option("Whether the first row names the columns.")] = None
    encoding: Encoding = None
    separator: Annotated[
        str | None,
        Option(
            f"Between columns: one character, or {', '.join(SEPARATORS)}.",
            parse=lambda given: given.replace(r"\t", "tab"),
        ),
    ] = None
    documents: Annotated[
        str | None,
        Option("What ends a text in plain text: every line, or an empty one.", choices=TEXT_BREAKS),
    ] = None
    skip_labels: Annotated[
        tuple[str, ...], Option("Leave out the rows with this label.", flag="skip-label")
    ] = ()
    whole_labels: Annotated[bool, Option("A label such as a|b is one class, and not two.")] = False
    allow_skipping: Annotated[bool, Option("Go on even if most rows cannot be used.")] = False
    split: Annotated[str | None, Option("Of a JSON object with a list for each split. A+B is both.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)
        separator = self.separator
        if separator not in (None, *SEPARATORS) and (
            len(str(separator)) != 1 or separator in ('"', "\r", "\n")
        ):
            raise ClozelabError(f"The separator must be one character, or one of: {', '.join(SEPARATORS)}.")

    @property
    def columns(self) -> tuple[str | None, str | None, str | None]:
        return self.text, self.pair or None, self.label

    @classmethod
    def of_stored(cls, stored: object) -> Self:
        return from_json(stored, cls, "The stored settings for reading the data are damaged")


ReadingOptions: TypeAlias = Annotated[ReadOptions, Group()]
DATA_HELP = "A file, a folder of classes, or two parallel files as TEXTS,LABELS. Several are read as one."
DataFiles: TypeAlias = Annotated[tuple[Path, ...], Option(DATA_HELP, role="data", is_argument=True)]
