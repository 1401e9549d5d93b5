"""Every head as a small picture: by layer, or sorted by a score."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np
from PySide6.QtCore import QPoint, QRect, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPen

from app.widgets.painted_view import ACTIVATING, ARROWS, CENTRED, PaintedView, draw_upwards
from app.widgets.plots.heat_map import heat_image
from app.widgets.theme import theme
from app.widgets.vector import draw_cells
from core.interpret.results import AttentionMap, Floats
from core.models.units import COUNTING

HeadIndex: TypeAlias = tuple[int, int]  # the layer, and the head in it


class HeadGrid(PaintedView):
    chosen = Signal(int, int)
    toggled = Signal(int, int)  # by a double click, or Space

    def __init__(self) -> None:
        super().__init__("Heads")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.order: list[HeadIndex] = []
        self._attention: AttentionMap | None = None
        self._scores: Floats | None = None  # that the heads are sorted by
        self.off: Collection[HeadIndex] = ()
        self._current: HeadIndex = (0, 0)
        self._images: dict[HeadIndex, QImage] = {}
        self._columns, self._cell, self._margin, self._caption = 1, QSize(1, 1), 0, 0
        theme().changed.connect(self._forget_images)

    def _forget_images(self) -> None:
        self._images.clear()

    def show_heads(self, attention: AttentionMap, scores: Floats | None) -> None:
        if attention is not self._attention:
            self._images.clear()
        self._attention, self._scores = attention, scores
        layers, heads = attention.weights.shape[:2]
        self.order = [(layer, head) for layer in range(layers) for head in range(heads)]
        if scores is not None:
            self.order.sort(key=lambda head: -scores[head])
        self.refresh()

    def select(self, head: HeadIndex) -> None:
        self._current = head
        self.reveal(
            self.head_box(self.order.index(head)), self.viewport().rect().adjusted(0, self._margin, 0, 0)
        )

    def lay_out(self) -> QSize:
        if self._attention is None:
            return QSize()
        room, px = self.viewport().size(), theme().px
        layers, heads = self._attention.weights.shape[:2]
        if self._scores is not None:
            self._margin, self._caption = 0, px(16)
            self._columns = max(1, min(room.width() // px(84), 5))
            width = room.width() // self._columns
            height = width + self._caption
        else:
            self._margin, self._caption, self._columns = px(32), 0, heads
            width = max(1, (room.width() - self._margin) // heads)
            height = min(max((room.height() - self._margin) // layers, min(width, px(22))), width * 3 // 2)
        self._cell = QSize(width, max(1, height))
        return QSize(0, self._margin + -(-len(self.order) // self._columns) * height)

    def grid(self) -> tuple[QPoint, QSizeF]:
        return QPoint(0, self._margin), QSizeF(0, self._cell.height())

    def head_box(self, place: int) -> QRect:
        row, column = divmod(place, self._columns)
        corner = QPoint(self._margin + column * self._cell.width(), self._margin + row * self._cell.height())
        return QRect(corner - self.scrolled, self._cell)

    def paint(self, painter: QPainter) -> None:
        if self._attention is None:
            return
        colours, seen = theme().colours, self.viewport().rect().adjusted(0, self._margin, 0, 0)
        painter.setFont(self.type_of(theme().px(11)))
        if self._scores is None:
            self._paint_axes(painter)
        painter.setClipRect(seen)
        for place, head in enumerate(self.order):
            box = self.head_box(place)
            if not box.intersects(seen):
                continue
            picture = box.adjusted(1, 1, -2, -2 - self._caption)
            if head not in self._images:
                weights = self._attention.thumbnails[head]
                self._images[head] = heat_image(np.sqrt(weights))
            painter.setRenderHint(
                QPainter.RenderHint.SmoothPixmapTransform, self._images[head].width() > box.width() / 2
            )
            draw_cells(painter, picture, self._images[head])
            painter.setPen(
                QPen(QColor(colours.mark), 3) if head == self._current else QPen(QColor(colours.border))
            )
            painter.drawRect(picture)
            if head in self.off:
                painter.setPen(QPen(QColor(colours.error), 2))
                painter.drawLine(picture.topLeft(), picture.bottomRight())
                painter.drawLine(picture.topRight(), picture.bottomLeft())
            if self._scores is not None:
                painter.setPen(QColor(colours.text))
                caption = f"L{head[0] + 1} H{head[1] + 1} · {self._scores[head]:.0%}"
                painter.drawText(box.adjusted(0, picture.height() + 1, 0, 0), CENTRED, caption)

    def _paint_axes(self, painter: QPainter) -> None:
        half, across, down = self._margin // 2, self._columns * self._cell.width(), self.viewport().height()
        rows = len(self.order) // self._columns
        painter.setPen(QColor(theme().colours.muted))
        painter.drawText(QRect(self._margin, 0, across, half), CENTRED, "Head")
        tall = min(down - self._margin, rows * self._cell.height())
        draw_upwards(painter, QRect(0, self._margin, half, tall), CENTRED, "Layer")
        for head in range(self._columns):
            box = self.head_box(head)
            painter.drawText(QRect(box.left(), half, box.width(), half), CENTRED, str(head + 1))
        painter.setClipRect(0, self._margin, self._margin, down)
        for layer in range(rows):
            box = self.head_box(layer * self._columns)
            painter.drawText(QRect(half, box.top(), half, box.height()), CENTRED, str(layer + 1))

    def _head_at(self, point: QPoint) -> HeadIndex | None:
        boxes = ((head, self.head_box(place)) for place, head in enumerate(self.order))
        return next((head for head, box in boxes if box.contains(point) and point.y() >= self._margin), None)

    def tip_at(self, point: QPoint) -> str:
        head = self._head_at(point)
        if head is None or self._attention is None:
            return ""
        switch = "on" if head in self.off else "off"
        habits = (f"{habit}: {scores[head]:.0%}" for habit, scores in self._attention.habits.items())
        return "\n".join(
            [
                f"Layer {head[0] + 1}, head {head[1] + 1}",
                *habits,
                f"Double-click to switch it {switch}.",
                COUNTING,
            ]
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if head := self._head_at(event.position().toPoint()):
            self.chosen.emit(*head)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if head := self._head_at(event.position().toPoint()):
            self.toggled.emit(*head)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ACTIVATING and self.order:
            self.toggled.emit(*self._current)
            return
        if event.key() not in ARROWS or not self.order:
            super().keyPressEvent(event)
            return
        down, right = ARROWS[event.key()]
        place = self.order.index(self._current) + down * self._columns + right
        if 0 <= place < len(self.order):
            self.chosen.emit(*self.order[place])
