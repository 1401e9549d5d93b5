"""Generated text, each token shaded by the model's probability for it."""

import math
from bisect import bisect_right

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QColor, QHelpEvent, QResizeEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QTextEdit, QToolTip

from app.widgets.controls import as_tooltip, described
from app.widgets.text_box import utf16_length
from app.widgets.theme import shade, theme
from core.decoding.requests import Continuation
from core.jobs.wording import percent
from core.text.tokens import common_prefix

_PROMPT_SHOWN = 80  # characters


class ShadedText(QTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False, tabChangesFocus=True)
        described(self, name)
        self.setProperty("role", "bare")
        self.document().setDocumentMargin(0)
        self._prompt = ""
        self._shown: Continuation | None = None
        self._edges = [0]  # where each token starts in the document, and where the last one ends
        theme().changed.connect(self._restyle)

    def begin(self, prompt: str) -> None:
        self._prompt = prompt if len(prompt) <= _PROMPT_SHOWN else "…" + prompt[-_PROMPT_SHOWN:]
        self._shown = None
        self.clear()
        cursor, style = QTextCursor(self.document()), QTextCharFormat()
        style.setForeground(QColor(theme().colours.muted))
        cursor.insertText(self._prompt, style)
        self._edges = [cursor.position()]

    def show_continuation(self, continuation: Continuation) -> None:
        """Only what changed is rewritten: usually one token, but a beam may change its mind."""
        kept = common_prefix(self._shown.ids, continuation.ids) if self._shown else 0
        self._shown = continuation
        bar = self.verticalScrollBar()
        following = bar.value() == bar.maximum()
        del self._edges[kept + 1 :]
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        cursor.setPosition(self._edges[-1])
        cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
        for index in range(kept, len(continuation.ids)):
            style = QTextCharFormat()
            style.setBackground(shade(math.exp(continuation.log_probabilities[index])))
            text = continuation.texts[index].replace("\r", "").replace("\n", "↵\n")
            cursor.insertText(text, style)
            self._edges.append(self._edges[-1] + utf16_length(text))
        cursor.endEditBlock()
        if following:
            bar.setValue(bar.maximum())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_type()

    def _fit_type(self) -> None:
        """The type grows with the column, so a large screen is used."""
        font = self.font()
        font.setPixelSize(max(theme().px(14), min(self.width() // 15, self.height() // 20, theme().px(22))))
        if font != self.document().defaultFont():
            self.document().setDefaultFont(font)

    def token_at(self, point: QPoint) -> int | None:
        scrolled = point + QPoint(0, self.verticalScrollBar().value())
        position = self.document().documentLayout().hitTest(scrolled, Qt.HitTestAccuracy.ExactHit)
        return (
            bisect_right(self._edges, position) - 1 if self._edges[0] <= position < self._edges[-1] else None
        )

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        index, tip = self.token_at(event.pos()), ""
        if index is not None and self._shown:
            probability = percent(math.exp(self._shown.log_probabilities[index]))
            tip = f"Token {index + 1}: {self._shown.labels[index]}\nThe model gave it {probability}."
        QToolTip.showText(event.globalPos(), as_tooltip(tip), self)
        return True

    def _restyle(self) -> None:
        shown = self._shown
        self._fit_type()
        self.begin(self._prompt)
        if shown:
            self.show_continuation(shown)
