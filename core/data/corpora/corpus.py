"""Plain text to learn from."""

import re
from dataclasses import dataclass
from pathlib import Path

from core.data.corpora.record_texts import RecordTexts, holds_records
from core.data.files.text import read_text
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps

# A line, or as much of a long one as ends at a space
_PASSAGE = re.compile(r".{1,400}(?!\S)|.{1,400}")
MANUAL = "Python's reference manual"


def manual_topics() -> list[str]:
    from pydoc_data.topics import topics

    # Its indents and the rules under its headings are layout, not language.
    return [re.sub(r"[ \t]{2,}|[-=*+~|]{3,}", " ", topic) for topic in dict.fromkeys(topics.values())]


@dataclass(frozen=True)
class Corpus:
    """A file, or typed text; with neither, the English text that comes with Python."""

    path: Path | None = None
    typed: str | None = None
    encoding: str | None = None

    @property
    def title(self) -> str:
        if self.path:
            return self.path.name
        return MANUAL if self.typed is None else "the typed text"

    def passages(self) -> Steps[list[str]]:
        if self.path and holds_records(self.path):
            text = "".join((yield from RecordTexts.open(self.path, self.encoding)))
        elif self.path:
            text = (yield from read_text(self.path, self.encoding)).content
        elif self.typed is not None:
            text = self.typed
        else:
            text = "\n".join(manual_topics())
        passages = [passage for passage in _PASSAGE.findall(text) if not passage.isspace()]
        if not passages:
            raise ClozelabError(f"There are no words in {self.title}.")
        return passages
