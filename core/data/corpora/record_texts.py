"""The texts of a JSON, Parquet or spreadsheet file, for a corpus: one column, and a line for each row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from core.data.files.sources import RECORD_SUFFIXES, suffix_of
from core.data.forms.plain import PLAIN
from core.data.options import ReadOptions
from core.data.reading import read_examples
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps


def holds_records(path: Path) -> bool:
    if suffix_of(path) in RECORD_SUFFIXES or not path.is_file():
        return suffix_of(path) in RECORD_SUFFIXES
    with path.open("rb") as file:
        return re.match(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"[^"\n]*"\s*:', file.read(1000)) is not None


@dataclass
class RecordTexts:
    """It is read as a `LineStream` is."""

    path: Path
    encoding: str | None
    column: str | None
    texts: Sequence[str]
    bytes_read: int = 0

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> Steps[Self]:
        try:
            data = yield from read_examples(path, ReadOptions(encoding=encoding), PLAIN)
        except ClozelabError as error:
            if all(each.name != "text_column" for each in error.options):
                raise
            # A corpus may be many files, so there is no option for one file's column.
            cause = re.split(r"\. (?=[A-Z])", str(error))[0]
            raise ClozelabError(
                f"{cause}. To pre-train on it, put the text in a column named “text”."
            ) from error
        return cls(path, data.found.encoding, data.found.text, [each.text for each in data.examples])

    def __iter__(self) -> Iterator[str]:
        size = self.path.stat().st_size
        for done, text in enumerate(self.texts, 1):
            self.bytes_read = size * done // len(self.texts)
            yield text.replace("\n", " ") + "\n"
