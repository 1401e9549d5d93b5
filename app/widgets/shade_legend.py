"""The legend of text that is shaded by a number."""

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QWidget

from app.widgets.controls import label, row
from app.widgets.theme import shade, theme


class _Ramp(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(theme().px(70), theme().px(12))

    def paintEvent(self, event: QPaintEvent) -> None:
        gradient = QLinearGradient(0, 0, self.width(), 0)
        gradient.setColorAt(0, shade(0))
        gradient.setColorAt(1, shade(1))
        with QPainter(self) as painter:
            painter.setPen(QColor(theme().colours.border))
            painter.setBrush(gradient)
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))


def shade_legend(meaning: str, low: str = "0", high: str = "100%") -> QHBoxLayout:
    return row(label(f"{meaning}:  {low}", "small"), _Ramp(), label(high, "small"), spacing=5)
