"""Generated text, each token shaded by the model's probability for it."""

import math
from bisect import bisect_right

from PySide6.QtCore import QEvent, QPoint, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QTextEdit, QToolTip

from app.widgets.controls import as_tooltip, described
from app.widgets.painted_view import ACTIVATING, ARROWS
from app.widgets.text.text_box import utf16_length
from app.widgets.theme import shade, theme
from core.decoding.results import Continuation
from core.jobs.wording import percent
from core.text.tokens import common_prefix

_PROMPT_SHOWN = 14  # characters


class ShadedText(QTextEdit):
    activated = Signal(int)  # a token, by a click or the arrow keys

    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False, tabChangesFocus=True)
        described(self, name)
        self.setProperty("role", "bare")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)  # so that the window's opens
        self.document().setDocumentMargin(0)
        self.selected: int | None = None
        self._prompt, self._chosen_by_user = "", 0
        self._shown: Continuation | None = None
        self._edges = [0]  # where each token starts in the document, and where the last one ends
        theme().changed.connect(self._restyle)

    def show_continuation(
        self, written: Continuation | None, prompt: str = "", chosen_by_user: int = 0
    ) -> None:
        """Only what changed is rewritten: usually one token, but a beam may change its mind."""
        if written is None or self._shown is None:
            self._begin(prompt if written and written.continues_prompt else "")
        kept = common_prefix(self._shown.ids, written.ids) if self._shown and written else 0
        self._shown, self._prompt, self._chosen_by_user = written, prompt, chosen_by_user
        if written is None:
            return
        bar = self.verticalScrollBar()
        following = bar.value() == bar.maximum()
        del self._edges[kept + 1 :]
        cursor = self._cursor(self._edges[-1], self.document().characterCount() - 1)
        cursor.beginEditBlock()
        cursor.removeSelectedText()
        for index in range(kept, len(written.ids)):
            text = _visible_text(written, index)
            cursor.insertText(text, self._style(written, index))
            self._edges.append(self._edges[-1] + utf16_length(text))
        cursor.endEditBlock()
        if following:
            bar.setValue(0 if written.ending else bar.maximum())
        self.select(self.selected, reveal=False)

    def _begin(self, prompt: str) -> None:
        self.clear()
        cursor, style = QTextCursor(self.document()), QTextCharFormat()
        style.setForeground(QColor(theme().colours.muted))
        ending = prompt if len(prompt) <= _PROMPT_SHOWN else "…" + prompt[-_PROMPT_SHOWN:].split(" ", 1)[-1]
        cursor.insertText(ending, style)
        self._edges = [cursor.position()]

    def _style(self, written: Continuation, index: int) -> QTextCharFormat:
        style = QTextCharFormat()
        style.setForeground(QColor(theme().colours.text))
        style.setBackground(shade(math.exp(written.log_probabilities[index])))
        style.setFontItalic(index == self._chosen_by_user - 1)
        if index == written.left_greedy:
            style.setFontWeight(QFont.Weight.Bold)
            style.setFontUnderline(True)
        return style

    def _cursor(self, start: int, end: int) -> QTextCursor:
        cursor = QTextCursor(self.document())
        cursor.setPosition(start)
        cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        return cursor

    def select(self, index: int | None, *, reveal: bool = True) -> None:
        self.selected, marks = index, []
        if index is not None and index + 1 < len(self._edges):
            marks = [QTextEdit.ExtraSelection()]
            marks[0].cursor = self._cursor(*self._edges[index : index + 2])
            marks[0].format.setBackground(QColor(theme().colours.mark))
            marks[0].format.setForeground(QColor("black"))
            top, bar = self.token_point(index).y(), self.verticalScrollBar()
            if reveal and not 0 <= top <= self.viewport().height():
                bar.setValue(bar.value() + top - self.viewport().height() // 2)
        self.setExtraSelections(marks)

    def token_point(self, index: int) -> QPoint:
        """A point in the viewport on the token's last character."""
        last = max(0, self._edges[index + 1] - 1)  # the first token may have no character
        return self.cursorRect(self._cursor(last, last)).center() + QPoint(2, 0)

    def token_at(self, point: QPoint) -> int | None:
        scrolled = point + QPoint(0, self.verticalScrollBar().value())
        position = self.document().documentLayout().hitTest(scrolled, Qt.HitTestAccuracy.ExactHit)
        inside = self._edges[0] <= position < self._edges[-1]
        return bisect_right(self._edges, position) - 1 if inside else None

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        index = self.token_at(event.position().toPoint())
        if index is not None and not self.textCursor().hasSelection():
            self.activated.emit(index)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        right = ARROWS.get(event.key(), (0, 0))[1]
        if self._shown and self._shown.ids and (right or event.key() in ACTIVATING):
            index = 0 if self.selected is None else self.selected + right
            self.activated.emit(min(max(index, 0), len(self._shown.ids) - 1))
        else:
            super().keyPressEvent(event)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, theme().px(56))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_type()

    def _fit_type(self) -> None:
        """The type grows with the column, so a large screen is used."""
        font = self.font()
        font.setPixelSize(max(theme().px(13), min(self.width() // 15, self.height() // 17, theme().px(22))))
        if font != self.document().defaultFont():
            self.document().setDefaultFont(font)

    def viewportEvent(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().viewportEvent(event)
        index, shown, tip = self.token_at(event.pos()), self._shown, ""
        if index is not None and shown:
            tip = f"Token {index + 1}: {shown.labels[index]}\nThe model gave it "
            tip += percent(math.exp(shown.log_probabilities[index])) + "."
            tip += "\nHere the text leaves greedy's path." if index == shown.left_greedy else ""
        QToolTip.showText(event.globalPos(), as_tooltip(tip), self)
        return True

    def _restyle(self) -> None:
        shown, self._shown = self._shown, None
        self._fit_type()
        self.show_continuation(shown, self._prompt, self._chosen_by_user)


def _visible_text(written: Continuation, index: int) -> str:
    """An empty line would waste a narrow column, so only the first of several line breaks is a real one."""
    if index == len(written.ids) - 1 and written.ending == "end token":
        return " ∎"
    text = written.texts[index].replace("\r", "").replace("\n", "↵")
    follows_break = index > 0 and written.texts[index - 1].endswith("\n")
    return text if follows_break else text.replace("↵", "↵\n", int("\n" in written.texts[index]))
