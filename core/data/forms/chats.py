"""Conversations. A table of questions and answers gives conversations of one exchange."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from core.data.examples import Example, LabelledData
from core.data.files.cells import structure_of
from core.data.files.table import Row, Table, indented_in, text_in
from core.data.forms.columns import Chosen
from core.data.forms.form import Captions, Reading
from core.data.forms.texts import Texts
from core.data.layouts.conversations import (
    Turn,
    completion_column,
    conversation_column,
    holds_turns,
    turns_in,
)
from core.jobs.events import Steps

_GREETING = 30  # characters


class Conversation(Example, frozen=True):
    """`text` is what the user said last, and `label` the assistant's answer to it."""

    earlier: tuple[Turn, ...] = ()

    @property
    def turns(self) -> tuple[Turn, ...]:
        return (*self.earlier, Turn("user", self.text), *[Turn("assistant", self.label)] * bool(self.label))


class Chats(Texts):
    name, task, captions = "chats", "chat", Captions("Messages", None, "Answer")
    sources: Collection[str] = ("parallel",)
    takes_conversations = True

    def read_parallel(self, reading: Reading) -> Steps[LabelledData]:
        data = yield from super().read_parallel(reading)
        examples = tuple(Conversation(each.text, each.label, line=each.line) for each in data.examples)
        return replace(data, examples=examples)

    def choose_columns(self, table: Table, given: Chosen, *, labelled: bool) -> Chosen:
        column = conversation_column(table, range(len(table.names)) if given.text is None else [given.text])
        if column is None:
            return super().choose_columns(table, given, labelled=labelled)
        completion = completion_column(table, column) if given.label is None else given.label
        return Chosen(text=column, label=completion if labelled else None, needs_answer=labelled)

    def check_text_column(self, table: Table, index: int | None) -> None:
        if index is not None and conversation_column(table, [index]) is None:
            super().check_text_column(table, index)

    def example(self, table: Table, row: Row, chosen: Chosen) -> Example | str:
        assert chosen.text is not None
        system = [text_in(table, row, at) for at in _system_column(table)]
        opening = [Turn("system", each) for each in system if each]
        columns = [at for at in (chosen.text, chosen.label) if at is not None]
        if not any(holds_turns(table, at) for at in columns):
            found = super().example(table, row, chosen)
            if isinstance(found, str):
                return found
            return Conversation(found.text, found.label, line=row.line, earlier=tuple(opening))
        turns = list[Turn]()
        for at, role in zip(columns, ("user", "assistant"), strict=False):
            value = structure_of(row.cells[at]) if holds_turns(table, at) else None
            if value is None and (len(columns) > 1 or not chosen.needs_answer):  # a plain text is one turn
                value = [{"role": role, "content": indented_in(table, row, at)}]
            if isinstance(own := turns_in(value), str):
                return own
            turns += own
        turns = turns if turns[0].role == "system" else [*opening, *turns]
        answer = turns.pop().content if turns[-1].role == "assistant" else ""
        if not turns or turns[-1].role != "user" or (chosen.needs_answer and not answer):
            return "whose last two turns are not the user's and the assistant's"
        return Conversation(
            turns[-1].content, answer * chosen.needs_answer, None, row.line, tuple(turns[:-1])
        )

    def data_of(
        self, table: Table, reading: Reading, chosen: Chosen, examples: Sequence[Any]
    ) -> LabelledData:
        data, used = super().data_of(table, reading, chosen, examples), _system_column(table)
        return replace(data, unused=tuple(each for each in data.unused if table.find(each) not in used))

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        assert data.table
        if chosen.label is None or holds_turns(data.table, chosen.label):
            return data
        return (yield from super().finish(data, chosen))

    def recognises(self, table: Table) -> str | None:
        return None  # `refuse_conversations` names this task

    def unlabelled(self, text: str, pair: str | None = None) -> Example:
        return Conversation(text)

    def preview(self, example: Example) -> dict[str, Any]:
        assert isinstance(example, Conversation)
        return {"turns": len(example.turns), "text": example.text, "label": example.label}

    def write(self, example: Example) -> dict[str, Any]:
        assert isinstance(example, Conversation)
        return {"messages": [turn._asdict() for turn in example.turns]}

    def split_key(self, example: Example) -> tuple[str, str]:
        """By the user's first words, which the parts of one conversation share. A greeting is too few."""
        assert isinstance(example, Conversation)
        said = accumulate(turn.content.casefold() + "\n" for turn in example.turns if turn.role == "user")
        openings = list(said)
        return next((each for each in openings if len(each) > _GREETING), openings[-1]), ""

    def duplicates(self, examples: Sequence[Any]) -> tuple[int, int]:
        return len(examples) - len({each.turns for each in examples}), 0


def _system_column(table: Table) -> list[int]:
    return table.named(("system", "systemprompt"))[:1]


CHATS = Chats()
