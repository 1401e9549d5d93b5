"""A text editor that speaks in code points, as tokenizers do. Qt counts UTF-16 units."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from PySide6.QtCore import QMimeData, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QTextEdit

from app.widgets.controls import described
from app.widgets.theme import theme
from core.text.tokens import Span, common_prefix

_LONE_SURROGATE = re.compile("[\ud800-\udbff](?![\udc00-\udfff])|(?<![\ud800-\udbff])[\udc00-\udfff]")


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class TextBox(QPlainTextEdit):
    """Grows with its text, between `lines` and `max_lines`."""

    edited = Signal()
    submitted = Signal()  # Ctrl+Enter

    def __init__(self, name: str, placeholder: str, lines: int = 2, max_lines: int = 4) -> None:
        super().__init__(tabChangesFocus=True, placeholderText=placeholder)
        described(self, name)
        self._lines, self._max_lines = lines, max_lines
        self._highlighted: list[Span] = []
        self._last_text = ""
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.textChanged.connect(self._on_change)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)
        theme().changed.connect(self._repaint_highlights)

    def text(self) -> str:
        # toPlainText would turn no-break spaces into ordinary ones.
        return self.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")

    def set_text(self, text: str) -> None:
        """As an edit that can be undone. Only what differs is replaced, so the cursor keeps its place."""
        old = self.text()
        start = common_prefix(old, text)
        end = common_prefix(old[start:][::-1], text[start:][::-1])
        self.replace(((start, len(old) - end), text[start : len(text) - end]))

    def replace(self, *edits: tuple[Span, str]) -> None:
        """Make the edits as one step to undo. Their spans are all of the text as it is now."""
        step, backwards = QTextCursor(self.document()), sorted(edits, reverse=True)
        step.beginEditBlock()
        for cursor, (_, text) in zip(self._cursors_on(span for span, _ in backwards), backwards, strict=True):
            cursor.insertText(text)
        step.endEditBlock()

    def highlight(self, spans: Iterable[Span]) -> None:
        self._highlighted = list(spans)
        self._repaint_highlights()

    def _repaint_highlights(self) -> None:
        selections = []
        for cursor in self._cursors_on(self._highlighted):
            selection = QTextEdit.ExtraSelection()
            selection.cursor = cursor
            selection.format.setBackground(QColor(theme().colours.accent_soft))
            selection.format.setFontUnderline(True)
            selections.append(selection)
        self.setExtraSelections(selections)

    def _cursors_on(self, spans: Iterable[Span]) -> Iterator[QTextCursor]:
        wide = [letter.start() for letter in re.finditer("[^\0-\uffff]", self.text())]  # two units each
        for start, end in spans:
            cursor = QTextCursor(self.document())
            cursor.setPosition(start + bisect_left(wide, start))
            cursor.setPosition(end + bisect_left(wide, end), QTextCursor.MoveMode.KeepAnchor)
            yield cursor

    def _on_change(self) -> None:
        if self.document().characterCount() - 1 != utf16_length(self.text()):
            self._mend_surrogates()
        if self.text() != self._last_text:
            self._last_text, self._highlighted = self.text(), []  # those spans were of the old text
            self.edited.emit()

    def _mend_surrogates(self) -> None:
        """Half of a surrogate pair vanishes on its way from Qt to Python, and would shift every offset."""
        document = self.document()
        units = "".join(map(document.characterAt, range(document.characterCount() - 1)))
        cursor = QTextCursor(document)
        cursor.joinPreviousEditBlock()
        for half in _LONE_SURROGATE.finditer(units):
            cursor.setPosition(half.start())
            cursor.setPosition(half.end(), QTextCursor.MoveMode.KeepAnchor)
            cursor.insertText("\ufffd")
        cursor.endEditBlock()

    def sizeHint(self) -> QSize:
        lines = min(max(self._lines, self.document().lineCount()), self._max_lines)
        margins = self.contentsMargins()
        padding = margins.top() + margins.bottom() + 2 * round(self.document().documentMargin()) + 2
        return QSize(theme().px(200), lines * self.fontMetrics().lineSpacing() + padding)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.submitted.emit()
        else:
            super().keyPressEvent(event)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        # A dropped file is the window's business.
        return not any(url.isLocalFile() for url in source.urls()) and super().canInsertFromMimeData(source)
