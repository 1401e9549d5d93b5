"""The legend of anything that is shaded by a number."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QLinearGradient, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.widgets.controls import label, row
from app.widgets.theme import shade, theme


class Ramp(QWidget):
    def __init__(self, colour: Callable[[float], QColor], lowest: int) -> None:
        super().__init__()
        self._colour, self._lowest = colour, lowest
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(theme().px(64), theme().px(12))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.paint(painter)

    def paint(self, painter: QPainter) -> None:
        gradient = QLinearGradient(0, 0, self.width(), 0)
        for place in (0, 0.5, 1):
            gradient.setColorAt(place, self._colour(self._lowest + place * (1 - self._lowest)))
        painter.setPen(QColor(theme().colours.border))
        painter.setBrush(gradient)
        painter.drawRect(self.rect().adjusted(0, 0, -1, -1))


class ShadeLegend(QWidget):
    def __init__(
        self,
        meaning: str,
        low: str = "0",
        high: str = "100%",
        *,
        colour: Callable[[float], QColor] = shade,
        signed: bool = False,
    ) -> None:
        super().__init__()
        self._meaning = meaning
        self.setAccessibleName(f"Key: {meaning}")
        self._low, self._high = label(role="small"), label(role="small")
        self.setLayout(row(self._low, Ramp(colour, -1 if signed else 0), self._high, spacing=5))
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.set_ends(low, high)

    def set_ends(self, low: str, high: str) -> None:
        self._low.setText(f"{self._meaning}:  {low}")
        self._high.setText(high)
