"""Tokens as a wrapping row of chips. They are painted, so thousands cost little."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QSizePolicy, QToolTip

from app.widgets.controls import as_tooltip, described
from app.widgets.theme import theme


@dataclass(frozen=True)
class Chip:
    text: str
    style: Literal["plain", "special", "mask"] = "plain"
    tip: str = ""


class TokenStrip(QAbstractScrollArea):
    activated = Signal(int)  # by a click, Space or Enter

    def __init__(self, name: str, max_rows: int = 4) -> None:
        super().__init__()
        described(self, name)
        self.setProperty("role", "bare")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setMouseTracking(True)
        self.chips: Sequence[Chip] = ()
        self._max_rows = max_rows
        self._boxes: list[QRect] = []
        self._current = 0
        self._hovered: int | None = None

    def set_chips(self, chips: Sequence[Chip]) -> None:
        self.chips = chips
        self._current, self._hovered = min(self._current, max(0, len(chips) - 1)), None
        self._lay_out()

    def chip_box(self, index: int) -> QRect:
        """Where a chip is in the viewport."""
        return self._boxes[index].translated(0, -self.verticalScrollBar().value())

    def _pitch(self) -> int:
        return self.fontMetrics().height() + theme().px(14)

    def _lay_out(self) -> None:
        metrics, room = self.fontMetrics(), self.viewport().width()
        gap, padding, pitch = theme().px(4), theme().px(14), self._pitch()
        self._boxes, left, top = [], 0, 0
        for chip in self.chips:
            width = min(room, metrics.horizontalAdvance(chip.text) + padding)
            if left + width > room:
                left, top = 0, top + pitch
            self._boxes.append(QRect(left, top, width, pitch - gap))
            left += width + gap
        bar = self.verticalScrollBar()
        bar.setRange(0, max(0, top + pitch - self.viewport().height()))
        bar.setPageStep(self.viewport().height())
        bar.setSingleStep(pitch)
        self.updateGeometry()
        self.viewport().update()

    def sizeHint(self) -> QSize:
        rows = self._boxes[-1].top() // self._pitch() + 1 if self._boxes else 1
        return QSize(theme().px(200), min(rows, self._max_rows) * self._pitch())

    def minimumSizeHint(self) -> QSize:
        return QSize(theme().px(100), self._pitch())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._lay_out()
        super().changeEvent(event)

    def _between(self, top: int, bottom: int) -> range:
        """The chips that reach into these heights of the viewport."""
        scrolled = self.verticalScrollBar().value()
        return range(
            bisect_left(self._boxes, top + scrolled, key=QRect.bottom),
            bisect_right(self._boxes, bottom + scrolled, key=QRect.top),
        )

    def _chip_at(self, point: QPoint) -> int | None:
        return next(
            (each for each in self._between(point.y(), point.y()) if self.chip_box(each).contains(point)),
            None,
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index in self._between(event.rect().top(), event.rect().bottom()):
                self._paint_chip(painter, index)

    def _paint_chip(self, painter: QPainter, index: int) -> None:
        chip, box, colours = self.chips[index], self.chip_box(index), theme().colours
        fill, ink = {
            "plain": (colours.panel, colours.text),
            "special": (colours.window, colours.muted),
            "mask": (colours.accent, colours.on_accent),
        }[chip.style]
        outline = QPen(QColor(colours.border))
        if self.hasFocus() and index == self._current:
            outline = QPen(QColor(colours.text), 2)
        elif index == self._hovered:
            outline = QPen(QColor(colours.accent), 2)
        painter.setPen(outline)
        painter.setBrush(QColor(fill))
        inset = outline.widthF() / 2
        painter.drawRoundedRect(QRectF(box).adjusted(inset, inset, -inset, -inset), 5, 5)
        painter.setPen(QColor(ink))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, chip.text)

    def _hover(self, index: int | None) -> None:
        if index != self._hovered:
            self._hovered = index
            self.viewport().update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover(self._chip_at(event.position().toPoint()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self._chip_at(event.position().toPoint())
        if index is not None and event.button() == Qt.MouseButton.LeftButton:
            self._move_to(index)
            self.activated.emit(index)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._hover(None)
        elif isinstance(event, QHelpEvent):
            index = self._chip_at(event.pos())
            QToolTip.showText(
                event.globalPos(), "" if index is None else as_tooltip(self.chips[index].tip), self
            )
            return True
        return super().viewportEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.chips:
            return super().keyPressEvent(event)
        key, here = Qt.Key, self._current
        steps = {
            key.Key_Left: here - 1,
            key.Key_Right: here + 1,
            key.Key_Home: 0,
            key.Key_End: len(self.chips) - 1,
        }
        if event.key() in steps:
            self._move_to(steps[key(event.key())])
        elif event.key() in (key.Key_Up, key.Key_Down):
            centre = self.chip_box(here).center()
            height = centre.y() + self._pitch() * (1 if event.key() == key.Key_Down else -1)
            line = self._between(height, height)
            self._move_to(
                min(line, key=lambda each: abs(self._boxes[each].center().x() - centre.x()), default=here)
            )
        elif event.key() in (key.Key_Space, key.Key_Return, key.Key_Enter):
            self.activated.emit(here)
        else:
            super().keyPressEvent(event)
        return None

    def _move_to(self, index: int) -> None:
        self._current = min(max(index, 0), len(self.chips) - 1)
        box, bar = self._boxes[self._current], self.verticalScrollBar()
        bar.setValue(min(max(bar.value(), box.bottom() + 1 - self.viewport().height()), box.top()))
        self.setAccessibleDescription(self.chips[self._current].text)
        self.viewport().update()
