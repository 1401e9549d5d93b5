"""One head's attention as arcs, from each token on the left to those that it looks at on the right."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPoint, QPointF, QRect, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPainterPath, QPen

from app.widgets.painted_view import ACTIVATING, ARROWS, TO_LEFT, TO_RIGHT, PaintedView, draw_elided
from app.widgets.theme import shade, theme
from core.interpret.results import AttentionMap, Floats

_FAINTEST = 0.03
_MOST_ARCS = 120  # antialiased curves are slow


class Arcs(PaintedView):
    pinned = Signal()

    def __init__(self) -> None:
        super().__init__("Attention arcs")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._weights: Floats = np.zeros((0, 0), np.float32)
        self._sides: tuple[Sequence[str], Sequence[str]] = ((), ())
        self.focus: tuple[int, int] | None = None  # a side, 0 for queries and 1 for keys, and a token there
        self.pins: dict[int, int] = {}  # by side, the token that was clicked
        self._pitch = self._size = self._margin = 1

    def show_head(self, attention: AttentionMap, layer: int, head: int) -> None:
        if self._sides != (attention.queries, attention.keys):
            self.focus = None
        self._weights, self._sides = attention.weights[layer, head], (attention.queries, attention.keys)
        self.refresh()

    def set_focus(self, focus: tuple[int, int] | None) -> None:
        if focus != self.focus:
            self.focus = focus
            self.viewport().update()

    def set_pins(self, pins: dict[int, int]) -> None:
        self.pins = pins
        self.set_focus(min(pins.items(), default=None))
        self.viewport().update()
        self.pinned.emit()

    def _toggle_pin(self) -> None:
        if self.focus:
            side, index = self.focus
            others = {each: token for each, token in self.pins.items() if each != side}
            self.set_pins(others if self.pins.get(side) == index else others | {side: index})

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.hover(event.position().toPoint())
            self._toggle_pin()

    def lay_out(self) -> QSize:
        rows, px = max(1, *self._weights.shape), theme().px
        self._pitch = max(px(18), self.viewport().height() // rows)
        self._size = max(px(12), min(self._pitch // 2, self.viewport().width() // 22))
        metrics = QFontMetrics(self.type_of(self._size))
        widest = max((metrics.horizontalAdvance(text) for side in self._sides for text in side), default=0)
        self._margin = min(widest + px(10), self.viewport().width() * 3 // 8)
        return QSize(0, rows * self._pitch)

    def grid(self) -> tuple[QPoint, QSizeF]:
        return QPoint(), QSizeF(0, self._pitch)

    def token_box(self, side: int, index: int) -> QRect:
        left = self.viewport().width() - self._margin if side else 0
        return QRect(left, index * self._pitch - self.scrolled.y(), self._margin, self._pitch)

    def _in_sight(self, side: int) -> range:
        top = self.scrolled.y()
        end = math.ceil((top + self.viewport().height()) / self._pitch)
        return range(top // self._pitch, min(end, len(self._sides[side])))

    def arcs(self) -> list[tuple[int, int, float]]:
        """The strongest arcs of the token in focus, or of all the queries in sight."""
        rows, keys = self._in_sight(0), range(self._weights.shape[1])
        if self.focus:
            side, only = self.focus[0], range(self.focus[1], self.focus[1] + 1)
            rows, keys = (range(len(self._weights)), only) if side else (only, keys)
        part = self._weights[rows.start : rows.stop, keys.start : keys.stop]
        found = [(rows[row], keys[key], float(part[row, key])) for row, key in np.argwhere(part >= _FAINTEST)]
        return sorted(found, key=lambda arc: arc[2])[-_MOST_ARCS:]

    def paint(self, painter: QPainter) -> None:
        colours = theme().colours
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for query, key, weight in self.arcs():
            start, end = QPointF(self.token_box(0, query).center()), QPointF(self.token_box(1, key).center())
            start.setX(self._margin)
            end.setX(self.viewport().width() - self._margin)
            path, bend = QPainterPath(start), QPointF((end.x() - start.x()) / 2, 0)
            path.cubicTo(start + bend, end - bend, end)
            ink = QColor(colours.accent)
            ink.setAlphaF(min(1.0, 0.08 + weight * (2 if self.focus else 1)))
            painter.strokePath(path, QPen(ink, 1 + weight * self._size / 4))
        painter.setFont(self.type_of(self._size))
        for side, flags in enumerate((TO_RIGHT, TO_LEFT)):
            for index in self._in_sight(side):
                box = self.token_box(side, index)
                if self.focus == (side, index):
                    painter.fillRect(box, QColor(colours.raised))
                elif self.focus and self.focus[0] != side:
                    cell = (self.focus[1], index) if side else (index, self.focus[1])
                    painter.fillRect(box, shade(2 * float(self._weights[cell])))
                if self.pins.get(side) == index:
                    painter.setPen(QPen(QColor(colours.mark), 2))
                    painter.drawRect(box.adjusted(1, 1, -1, -1))
                painter.setPen(QColor(colours.text))
                draw_elided(painter, box.adjusted(4, 0, -4, 0), flags, self._sides[side][index])

    def hover(self, point: QPoint | None) -> None:
        if point is None:
            self.set_focus(min(self.pins.items(), default=None))
            return
        side = int(point.x() > self.viewport().width() / 2)
        index = (point.y() + self.scrolled.y()) // self._pitch
        self.set_focus((side, index) if 0 <= index < len(self._sides[side]) else None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ACTIVATING:
            self._toggle_pin()
            return
        if event.key() not in ARROWS or not self._weights.size:
            super().keyPressEvent(event)
            return
        (down, right), (side, index) = ARROWS[event.key()], self.focus or (0, -1)
        side = min(max(side + right, 0), 1)
        self.set_focus((side, index := min(max(index + down, 0), len(self._sides[side]) - 1)))
        self.reveal(self.token_box(side, index))
