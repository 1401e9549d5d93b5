"""A label, a space and the text on each line, as SST-2, MR and TREC are often kept."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from core.data.files.header import names_known
from core.data.files.table import Row, Table
from core.data.files.text import Text
from core.data.options import SEPARATORS, ReadOptions

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
# Not any word that repeats: questions begin with “What” and “Who”, and are no labelled lines.
_LABEL = re.compile(
    rf"{_NUMBER.pattern}|\w+([:_]\w+)+|[A-Z]{{3,}}|(?i:pos(itive)?|neg(ative)?|neutral|spam|ham|true|false)"
)


def labelled_lines(
    path: Path, text: Text, known_names: Collection[str], options: ReadOptions, *, labelled: bool
) -> Table | None:
    """None if the text is something else. The separator `space` says that any first word is a label."""
    is_said = options.separator in ("space", SEPARATORS["space"])
    if options.separator and not is_said:
        return None
    starts = (line.split(None, 1)[0] for line in text.lines if line.strip())
    if not is_said and not all(map(_LABEL.fullmatch, islice(starts, 1, None))):  # the first may be a header
        return None
    parts = ((number, line.split(None, 1)) for number, line in enumerate(text.lines, 1))
    rows = [Row(number, [cells[0], "".join(cells[1:]).strip()]) for number, cells in parts if cells]
    header = bool(rows) and (
        names_known(rows[0], known_names) == 2 if options.header is None else options.header
    )
    body = rows[header:]
    if not body or not (not _is_table(text) if is_said else _look_labelled(text, body, labelled=labelled)):
        return None
    layout = "a label, a space and the text"
    return Table(path, ("label", "text"), body, layout, header, encoding=text.encoding, separator="space")


def _is_table(text: Text) -> bool:
    """A table with spaces between its columns has as many in each row, and quotes a text of several words."""
    widths = Counter(len(re.findall(r'"(?:[^"]|"")*"|\S+', line)) for line in text.lines if line.strip())
    usual, rows = widths.most_common(1)[0]
    return len(widths) == 1 or (rows > 0.6 * widths.total() and (usual == 2 or '"' in text.raw))


def _look_labelled(text: Text, rows: Sequence[Row], *, labelled: bool) -> bool:
    labels, most = [row.cells[0] for row in rows], 0.9 * len(rows)
    # In tokenized text a comma follows a space. One that follows a word in every line divides columns.
    has_columns = (
        sum("\t" in line.strip() for line in text.lines) > len(rows) / 2
        or sum(bool(re.search(r"(?<! )[,;|]", row.cells[1])) for row in rows) > most
    )
    if (
        has_columns
        or sum(bool(row.cells[1]) for row in rows) <= most
        or not all(map(_LABEL.fullmatch, labels))
    ):
        return False
    if labelled:
        return labels != [str(number) for number in range(1, len(labels) + 1)]
    # In a file to predict for, a first word is a part of the text unless it plainly is not.
    are_words = any(label.isalpha() and label.isupper() for label in labels)
    are_few = {*labels} <= {"0", "1", "-1", "+1"} or len({*labels}) <= len(labels) / 2
    return len({*labels}) > 1 and are_few and not are_words
