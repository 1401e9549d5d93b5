"""Questions with their contexts and answers: SQuAD's JSON, or any table that has them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any, Self

from core.data.examples import Example, LabelledData
from core.data.files.cells import is_nested, structure_of
from core.data.files.table import Row, Table, text_in
from core.data.forms.columns import Chosen
from core.data.forms.form import Captions, DataForm
from core.data.forms.spans import nearest
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.jobs.mentions import hint
from core.jobs.wording import listed

_NAMES = {
    "question": ("question", "query"),
    "context": ("context", "passage", "paragraph", "text"),
    "answer": ("answers", "answer", "answertext", "label"),
}


class Question(Example, frozen=True, kw_only=True):
    """`pair` is its context."""

    answers: tuple[tuple[int, int], ...] = ()  # spans of the context; none if it has no answer

    @property
    def target(self) -> str:
        return (self.pair or "")[slice(*self.answers[0])] if self.answers else ""

    def without(self, side: int, start: int, end: int) -> Self | None:
        if side and any(first < end and start < last for first, last in self.answers):
            return None
        shorter = super().without(side, start, end)
        assert shorter
        lost = len(self.pair or "") - len(shorter.pair or "")
        moved = (
            (first - lost, last - lost) if first >= end else (first, last) for first, last in self.answers
        )
        return shorter.changed(answers=tuple(moved))


class Answers(DataForm):
    name, task, captions = "answers", "qa", Captions("Question", "Context", "Answer")
    known_names, needs_pair = frozenset(chain(*_NAMES.values())), True

    def choose_columns(self, table: Table, given: Chosen, *, labelled: bool) -> Chosen:
        def find(role: str, wanted: int | None, option: str, among: Sequence[int]) -> int:
            found = table.named(_NAMES[role], among) if wanted is None else [wanted]
            if not found:
                raise ClozelabError(
                    f"{table.name} has no column named “{role}”. Choose one of {listed(table.names)}"
                    f"{hint(f'{option}_column')}."
                )
            return found[0]

        return Chosen(
            find("question", given.text, "text", given.inputs(table)),
            find("context", given.pair, "pair", given.inputs(table)),
            find("answer", given.label, "label", given.outputs(table)) if labelled else None,
        )

    def example(self, table: Table, row: Row, chosen: Chosen) -> Example | str:
        assert chosen.text is not None
        assert chosen.pair is not None
        question, context = text_in(table, row, chosen.text), text_in(table, row, chosen.pair)
        if not question or not context:
            return "with no question or no context"
        cell = "" if chosen.label is None else row.cells[chosen.label]
        given = _answers(structure_of(cell))
        if given is None and is_nested(cell):
            raise table.fault(row.line, f"the answer is {cell[:60]}, which has no text.")
        given = [(str(cell), 0)] * bool(cell) if given is None else given
        spans = tuple(filter(None, (nearest(context, words, start) for words, start in given)))
        if given and not spans:
            return "whose answer is not in its context"
        return Question(question, pair=context, answers=spans, line=row.line)

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        yield from ()
        answerable = sum(bool(each.target) for each in data.examples)
        return replace(
            data, label_counts={"answerable": answerable, "unanswerable": len(data.examples) - answerable}
        )

    def recognises(self, table: Table) -> str | None:
        has_spans = any(table.profile(at).structures for at in table.named(("answers", "answer")))
        return (
            "questions about contexts"
            if has_spans and len(table.named(("question", "context"))) == 2
            else None
        )

    def check(self, data: LabelledData) -> None:
        if not data.label_counts["answerable"]:
            raise ClozelabError(f"No question in {data.path.name} has an answer. Check the answer's column.")

    def unlabelled(self, text: str, pair: str | None = None) -> Question:
        return Question(text, pair=pair)

    def preview(self, example: Example) -> dict[str, Any]:
        assert isinstance(example, Question)
        answers = [(example.pair or "")[slice(*span)] for span in example.answers]
        return {"question": example.text, "context": example.pair, "answers": answers}

    def write(self, example: Example) -> dict[str, Any]:
        assert isinstance(example, Question)
        context = example.pair or ""
        answers = [{"text": context[start:end], "answer_start": start} for start, end in example.answers]
        return {"question": example.text, "context": context, "answers": answers}

    def context(self, example: Example) -> str:
        return example.pair or ""


def _answers(value: Any) -> list[tuple[str, int]] | None:
    """Each answer's text, and where it is said to start. None if the value holds no such thing."""
    if isinstance(value, dict) and isinstance(
        value.get("text"), list
    ):  # the Hub's way: a list for each field
        starts = value.get("answer_start")
        starts = chain(starts, repeat(0)) if isinstance(starts, list) else repeat(starts)
        value = [
            {"text": text, "answer_start": start} for text, start in zip(value["text"], starts, strict=False)
        ]
    if value is None:
        return None
    items = [
        {"text": each} if isinstance(each, str) else each
        for each in (value if isinstance(value, list) else [value])
    ]
    if not all(
        isinstance(each, dict) and "text" in each and not isinstance(each["text"], list | dict)
        for each in items
    ):
        return None
    return [
        (str(each["text"]).strip(), _offset(each.get("answer_start", each.get("start"))))
        for each in items
        if each["text"]
    ]


def _offset(value: object) -> int:
    digits = re.match(r"\d{1,9}", str(value))
    return int(digits[0]) if digits else 0


ANSWERS = Answers()
