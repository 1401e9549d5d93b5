"""The earlier turns of a conversation, and the prompt as the chosen column's model reads it."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTextEdit

from app.pages.decoding.board import Board
from app.widgets.controls import ElidedLabel, button, described, row
from app.widgets.live_view import LiveView
from app.widgets.state import Value
from app.widgets.text.text_box import TextBox
from core.decoding.requests import GenerateRequest, NextTokenRequest
from core.decoding.results import NextToken
from core.decoding.strategies import Strategy
from core.jobs.events import Event
from core.jobs.wording import counted


class ConversationView(LiveView):
    shows = NextToken
    changed = Signal()

    def __init__(self, board: Board, prompt: TextBox, wanted: Callable[[], GenerateRequest | None]) -> None:
        self._prompt, self._wanted = prompt, wanted
        self.history: tuple[str, ...] = ()
        self.text = described(QTextEdit(readOnly=True, tabChangesFocus=True), "What the model reads")
        self.about = ElidedLabel(role="small")
        self._back = button("Back one turn", self._take_back, "Return to your last message.")
        self._new = button("New conversation", lambda: self.set_history(()), "Forget the earlier turns.")
        super().__init__(board.page, self.text, row(self.about, self._back, self._new, stretch=self.about))
        self.set_history(())

    @property
    def field(self) -> Value:
        def restore(turns: list[str]) -> None:
            if len(turns) % 2 or not all(isinstance(each, str) for each in turns):
                raise ValueError(turns)
            self.set_history(turns)

        return Value(lambda: list(self.history), restore)

    def set_history(self, turns: Sequence[str]) -> None:
        self.history = tuple(turns)
        self.about.setText(
            f"What the chosen column's model reads, with {counted(len(turns), 'earlier turn')}."
            if turns
            else "What the chosen column's model reads. For a conversation, choose “Go on from this” in a "
            "column's menu."
        )
        for each in (self._back, self._new):
            each.setVisible(bool(turns))
        self.changed.emit()

    def _take_back(self) -> None:
        self._prompt.set_text(self.history[-2])
        self.set_history(self.history[:-2])

    def request(self) -> NextTokenRequest | str:
        if (column := self._wanted()) is None:
            return "Choose a model first."
        return NextTokenRequest(
            column.model,
            column.prompt,
            (Strategy(masks=column.strategies[0].masks),),
            column.chat,
            column.system,
            compute=column.compute,
            max_new_tokens=column.max_new_tokens,
            history=column.history,
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, NextToken)
        self.text.setPlainText(event.templated_prompt)
        self.text.moveCursor(self.text.textCursor().MoveOperation.End)  # the latest turn
