"""The panel where the Inside page's text is typed, and the base of the views that read it."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QWidget

from app.widgets.controls import check_box, line_edit, row
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.text.text_box import TextBox
from core.jobs.requests import Request
from core.probing.passage import Passage


class TextPanel(QWidget):
    changed = Signal()

    def __init__(self, page: Page) -> None:
        super().__init__()
        self.page = page
        self.text = TextBox("Text", "Type a sentence.", lines=1, max_lines=2)
        self.pair = check_box(
            "Pair", "For an encoder: the first line is sentence A, and the rest sentence B."
        )
        self.output = line_edit(
            "Output", "The decoder's text, or else its own answer", tip="What the decoder reads."
        )
        self.output.hide()
        layout = row(self.text, self.output, self.pair)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)
        own = self.text.edited, self.pair.toggled, self.output.textChanged
        for signal in (*own, page.picker.changed, page.context.switches.changed):
            signal.connect(self.changed)


class InsideView(LiveView):
    reads_text = True

    def __init__(self, text_panel: TextPanel, content: QWidget | QLayout, *tools: QWidget | QLayout) -> None:
        super().__init__(text_panel.page, content, *tools)
        self.text_panel = text_panel
        text_panel.changed.connect(self.refresh)

    def model(self) -> str | None:
        return self.page.picker.model

    def request(self) -> Request | str:
        if self.model() is None:
            return "This appears once there is a model."
        asked: dict[str, Any] = {"model": self.model(), "compute": self.page.compute}
        asked["ablate"] = self.page.off if self.model() == self.page.picker.model else ()
        if self.reads_text:
            if not self.text_panel.text.text().strip():
                return "Type a sentence above, or choose an example."
            asked["passage"] = Passage(self.text_panel.text.text(), pair=self.text_panel.pair.isChecked())
        return self.ask(asked)

    def ask(self, asked: dict[str, Any]) -> Request | str:
        """The view's request, or why there is none. `asked` has the arguments that all views share."""
        raise NotImplementedError
