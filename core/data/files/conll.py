"""CoNLL and CoNLL-U: a word on each line, and an empty line after each sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from core.data.files.table import Row, Table
from core.data.files.text import Text
from core.jobs.errors import ClozelabError

_NO_WORD = ("#", "-DOCSTART-")
_ENTITY_TAG = re.compile(r"[BIESLU]-.")


def conll_table(path: Path, text: Text) -> tuple[Table, set[int]]:
    """A row for each word, and the lines on which sentences begin."""
    lines = text.content.split("\n")
    body = [line for line in lines if line.strip() and not line.startswith(_NO_WORD)]
    tabbed = sum("\t" in line.rstrip() for line in body) > len(body) / 2
    width = _usual_width([_cells(line, tabbed, 0) for line in body])
    last_cells = {_cells(line, tabbed, width)[-1] for line in body}
    rows, starts, ended = list[Row](), set[int](), True
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("-DOCSTART-"):
            ended = True
            continue
        cells = _cells(line, tabbed, width)
        tag = cells[-1]
        # A line that begins with # is a comment, unless it is shaped like the words.
        shaped = len(cells) == width and (
            tabbed or tag in last_cells or tag.isupper() or tag in ("o", "0") or _ENTITY_TAG.match(tag)
        )
        if line.startswith("#") and not shaped:
            continue
        if len(cells) != width:
            raise ClozelabError(
                f"{path.name}, line {number}: {len(cells)} columns where the other lines have {width}. "
                "A tagged file has one word on each line, and an empty line after each sentence."
            )
        rows.append(Row(number, cells))
        starts |= {number} if ended else set()
        ended = False
    names = tuple(f"column {number + 1}" for number in range(width))
    return Table(path, names, rows, "CoNLL", has_header=False, encoding=text.encoding), starts


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    """An entity's type may have spaces in it, so the lines outside entities decide."""
    outside = [len(cells) for cells in rows if not any(map(_ENTITY_TAG.match, cells[1:]))]
    if not outside:
        return min(map(len, rows), default=0)
    tagged = Counter(len(cells) for cells in rows if len(cells) > 1 and _ENTITY_TAG.match(cells[-1]))
    return (Counter(outside) + tagged).most_common(1)[0][0]


def _cells(line: str, tabbed: bool, width: int) -> list[str]:
    if tabbed:
        return [cell.strip(" ") for cell in line.rstrip("\t ").split("\t")]
    cells = re.findall(r"[^ \t]+", line)
    if 1 < width < len(cells) and _ENTITY_TAG.match(cells[width - 1]):
        return [*cells[: width - 1], " ".join(cells[width - 1 :])]
    return ["", *cells] if line[:1] == " " and len(cells) == width - 1 else cells  # the word was a space
