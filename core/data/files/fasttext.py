"""fastText's format: a text on each line, with words such as `__label__good` before or after it."""

import re
from pathlib import Path

from core.data.files.cells import cell_of
from core.data.files.table import Row, Table
from core.data.files.text import Text

PREFIX = "__label__"
_LABEL = rf'{PREFIX}[^\s,;|"]+'
_AT_AN_END = re.compile(rf"^\s*{_LABEL}(?:\s|$)|\s{_LABEL}\s*$")
_ANYWHERE = re.compile(rf"(?<!\S){PREFIX}(\S+)(?: +,(?= ))?\s*")  # its tutorial's data has a comma after it


def is_fasttext(text: Text) -> bool:
    """A table whose labels keep the prefix is still a table, if it has a header or a third column."""
    lines = [line for line in text.raw[:100_000].split("\n") if line.strip()]
    marked = [bool(_AT_AN_END.search(line)) for line in lines]
    if not any(marked) or all(line.count("\t") > 1 for line in lines):
        return False
    return marked[0] or (sum(marked) > len(lines) / 2 and "\t" not in lines[0])


def fasttext_table(path: Path, text: Text) -> Table:
    rows = []
    for number, line in enumerate(text.lines, 1):
        labels = _ANYWHERE.findall(line)
        if line.strip():
            label = cell_of(labels) if len(labels) > 1 else "".join(labels)
            rows.append(Row(number, [_ANYWHERE.sub("", line).strip(), label]))
    return Table(path, ("text", "label"), rows, "fastText", encoding=text.encoding)
