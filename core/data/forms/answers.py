"""Questions with their contexts and answers: SQuAD's JSON, or any table that has them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from core.data.files.tables import Table, plain_name, read_table
from core.data.forms.columns import Columns
from core.data.forms.examples import Example, LabelledData, TableRead, report_skipped
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.jobs.wording import listed

_NAMES = {
    "question": ("question", "query"),
    "context": ("context", "passage", "paragraph", "text"),
    "answer": ("answers", "answer", "answertext", "label"),
}


def read_questions(path: Path, columns: Columns, *, labelled: bool) -> Steps[LabelledData]:
    table = yield from read_table(path, [name for names in _NAMES.values() for name in names], columns.header)
    yield TableRead(table)
    question, context = _find(table, columns.text, "question"), _find(table, columns.pair, "context")
    answer = _find(table, columns.label, "answer") if labelled else None
    examples, empty, astray = [], [], []
    for row in table.rows:
        text = row.cells[context]
        given = [] if answer is None else _answers(row.cells[answer])
        spans = tuple(filter(None, (_locate(text, words, start) for words, start in given)))
        if not text or not row.cells[question]:
            empty.append(row.line)
        elif given and not spans:
            astray.append(row.line)
        else:
            examples.append(Example(row.cells[question], pair=text, answers=spans, line=row.line))
    if not examples:
        raise ClozelabError(f"{path.name} has no question whose answer stands in its context.")
    yield from report_skipped(path, empty, "with no question or no context")
    yield from report_skipped(path, astray, "whose answer is not in its context")
    answerable = sum(bool(each.answers) for each in examples)
    counts = {"answerable": answerable, "unanswerable": len(examples) - answerable} if labelled else {}
    found = Columns(
        table.names[question],
        table.names[context],
        None if answer is None else table.names[answer],
        table.has_header,
    )
    return LabelledData(path, "answers", tuple(examples), found, counts, table)


def _find(table: Table, wanted: str | None, role: str) -> int:
    if wanted:
        return table.find(wanted)
    known = [plain_name(name) for name in table.names]
    found = next((known.index(name) for name in _NAMES[role] if name in known), None)
    if found is None:
        raise ClozelabError(
            f"{table.path.name} has no column named “{role}”. Choose one of: {listed(table.names)}."
        )
    return found


def _answers(cell: str) -> Sequence[tuple[str, int]]:
    """Each answer's text and where it is said to start."""
    try:
        value: Any = json.loads(cell) if cell.startswith(("[", "{")) else cell
        if isinstance(value, dict):
            texts = value["text"] if isinstance(value["text"], list) else [value["text"]]
            starts = value.get("answer_start", 0)
            value = [
                {"text": text, "answer_start": starts[n] if isinstance(starts, list) else starts}
                for n, text in enumerate(texts)
            ]
        items = [
            {"text": each} if isinstance(each, str) else each
            for each in (value if isinstance(value, list) else [value])
        ]
        return [
            (str(each["text"]).strip(), _offset(each.get("answer_start"))) for each in items if each["text"]
        ]
    except (ValueError, LookupError, TypeError):
        return [(cell, 0)]


def _offset(value: object) -> int:
    digits = re.match(r"\d{1,9}", str(value))
    return int(digits[0]) if digits else 0


def _locate(context: str, answer: str, start: int) -> tuple[int, int] | None:
    """The occurrence nearest to `start`, since offsets are often a little out."""
    places = (context.find(answer, max(0, start)), context.rfind(answer, 0, max(0, start) + len(answer)))
    found = min((place for place in places if place >= 0), key=lambda place: abs(place - start), default=None)
    return None if found is None or not answer else (found, found + len(answer))
