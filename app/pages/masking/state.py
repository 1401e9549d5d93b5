"""What the Masking page's views share: the passage as the model reads it, and the mask in focus."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QLayout, QWidget

from app.widgets.live_view import LiveView
from app.widgets.page import Page
from core.jobs.requests import Request
from core.probing.cloze import Cloze
from core.probing.passage import MASK, Passage
from core.text.tokens import Span


class MaskingState(QObject):
    changed = Signal()
    filled = Signal(object, object)  # the passage that was answered, and (span, text) for each mask to fill
    replaced = Signal(object)  # a passage to take the place of the present one
    mask_chosen = Signal(int)

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self.page = page
        self.model = ""
        self.cloze: Cloze | str = ""  # or why there is none
        self.top = 10
        self.mask = 0
        self.foil = ""

    @property
    def is_decoder(self) -> bool:
        return isinstance(self.cloze, Cloze) and self.cloze.left_only

    def fill_in(self, passage: Passage, parts: Sequence[tuple[Span, str]]) -> None:
        self.filled.emit(passage, parts)


class MaskingView(LiveView):
    needs_mask = True
    shows_one_mask = True

    def __init__(self, state: MaskingState, content: QWidget | QLayout, *tools: QWidget | QLayout) -> None:
        super().__init__(state.page, content, *tools)
        self.state = state
        state.changed.connect(self.refresh)

    def request(self) -> Request | str:
        cloze = self.state.cloze
        if isinstance(cloze, str):
            return cloze
        if not cloze.passage.text.strip():
            return "Type a sentence above, or choose an example."
        if self.needs_mask and not cloze.blanks:
            return f"Nothing is masked. Click a token above, or type {MASK}."
        asked: dict[str, Any] = {
            "model": self.state.model,
            "passage": cloze.passage,
            "compute": self.page.compute,
            "ablate": self.page.off,
        }
        if self.shows_one_mask:
            asked |= {"mask": self.state.mask, "top": self.state.top}
        return self.ask(cloze, asked)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> Request | str:
        """The view's request, or why there is none. `asked` has the arguments that all views share."""
        raise NotImplementedError
