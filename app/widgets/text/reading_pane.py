"""A text to read, in the largest type at which all of it fits."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontMetrics, QResizeEvent
from PySide6.QtWidgets import QPlainTextEdit

from app.widgets.controls import described
from app.widgets.theme import theme

_TYPE_SIZES = (56, 48, 40, 34, 28, 24, 20, 17, 15)
_MOST_TO_FIT = 4000  # characters


class ReadingPane(QPlainTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        described(self, name)
        self.setProperty("role", "bare")
        self._size = 0
        theme().changed.connect(self._fit)

    def show_text(self, text: str) -> None:
        if text != self.toPlainText():
            self.setPlainText(text)
        self._fit()

    def _fit(self) -> None:
        text = self.toPlainText()[:_MOST_TO_FIT]
        font = QFont(self.font())
        room = self.rect().adjusted(0, 0, -40, -24)
        for size in (each for each in _TYPE_SIZES if each <= max(17, self.window().height() / 19)):
            font.setPixelSize(theme().px(size))
            if (
                QFontMetrics(font).boundingRect(room, Qt.TextFlag.TextWordWrap, text).height()
                <= room.height()
            ):
                break
        if font.pixelSize() != self._size:
            self._size = font.pixelSize()
            self.setStyleSheet(f"QPlainTextEdit {{ font-size: {self._size}px; }}")

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()
