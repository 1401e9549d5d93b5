"""Tokens as a wrapping row of chips. They are painted, so thousands cost little."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPen, QPixmap, QPixmapCache
from PySide6.QtWidgets import QSizePolicy

from app.widgets.painted_view import ACTIVATING, ARROWS, CENTRED, PaintedView, draw_elided
from app.widgets.table_view import Table
from app.widgets.theme import shade, theme
from app.widgets.vector import is_vector

Style: TypeAlias = Literal["plain", "special", "mask", "marked", "tinted"]
_TYPE_SIZES = (48, 40, 34, 28, 24, 20, 17, 14)
_MOST_TO_GROW = 300  # chips
_FEW = 24


@dataclass(frozen=True)
class Chip:
    text: str
    style: Style = "plain"
    tip: str = ""
    notes: tuple[str, ...] = ()  # smaller lines under the text
    shade: float | None = None  # from -1 to 1, in place of the style's colour


class TokenStrip(PaintedView):
    activated = Signal(int)  # by a click, Space or Enter
    dragged = Signal(int, int)  # the first and last chip, by the mouse or by Shift and arrows
    pointed = Signal(object)  # the chip under the mouse or the keyboard's cursor, or None

    def __init__(self, name: str, max_rows: int | None = 4, *, draggable: bool = False) -> None:
        """With no `max_rows` it takes the room that there is, and its type grows to use it."""
        super().__init__(name)
        if max_rows:
            self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.chips: Sequence[Chip] = ()
        self.lit: Collection[int] = ()
        self.largest_type = _TYPE_SIZES[0]
        self._max_rows, self._draggable = max_rows, draggable
        self._boxes: list[QRect] = []
        self._size = self._pitch = self._gap = 1
        self._current = 0
        self._anchor: int | None = None  # where a drag or a selection began
        self._hovered: int | None = None
        self.refresh()

    def set_chips(self, chips: Sequence[Chip]) -> None:
        if len(chips) != len(self.chips):
            self._anchor, self._hovered, self.lit = None, None, ()
        self.chips = chips
        self._current = min(self._current, max(0, len(chips) - 1))
        self.refresh()

    def as_table(self) -> Table:
        return ("token", "notes", "about"), [
            (chip.text, " ".join(chip.notes), chip.tip) for chip in self.chips
        ]

    def light(self, chips: Collection[int], *, reveal: bool = True) -> None:
        self.lit = chips
        if chips and reveal:
            self.reveal(self.chip_box(min(chips)))
        self.viewport().update()

    def chip_box(self, index: int) -> QRect:
        """Where a chip is in the viewport."""
        return self._boxes[index].translated(-self.scrolled)

    def lay_out(self) -> QSize:
        grows = not self._max_rows and len(self.chips) <= _MOST_TO_GROW
        for size in _TYPE_SIZES if grows else _TYPE_SIZES[-1:]:
            height = self._place(theme().px(min(size, self.largest_type)))
            is_cut = any(box.width() >= self.viewport().width() for box in self._boxes)
            if height <= self.viewport().height() and not is_cut:
                break
        self.updateGeometry()
        return QSize(0, height)

    def grid(self) -> tuple[QPoint, QSizeF]:
        return QPoint(), QSizeF(0, self._pitch)

    def width_in_figure(self) -> int:
        return theme().px(150 if len(self.chips) <= _FEW else 240)

    def height_in_figure(self) -> int:
        return self._place(theme().px(_TYPE_SIZES[-1]))

    def _place(self, size: int) -> int:
        text, note = (QFontMetrics(self.type_of(pixels)) for pixels in (size, self._note_size(size)))
        text_width, note_width = cache(text.horizontalAdvance), cache(note.horizontalAdvance)
        lines = max((len(chip.notes) for chip in self.chips), default=0)
        self._size, self._gap = size, round(size * 0.3)
        self._pitch = text.height() + lines * note.height() + size - (self._gap if lines else 0)
        self._boxes, room, left, top = [], self.viewport().width(), 0, 0
        for chip in self.chips:
            width = min(room, max([text_width(chip.text), *map(note_width, chip.notes)]) + size)
            if left + width > room:
                left, top = 0, top + self._pitch
            self._boxes.append(QRect(left, top, width, self._pitch - self._gap))
            left += width + self._gap
        return top + self._pitch

    def _note_size(self, size: int) -> float:
        return max(theme().px(11), size * 0.62)

    def sizeHint(self) -> QSize:
        if not self._max_rows:  # its type follows its height, so the reverse would lay it out for ever
            return QSize(theme().px(200), self.minimumSizeHint().height())
        rows = self._boxes[-1].top() // self._pitch + 1 if self._boxes else 1
        return QSize(theme().px(200), min(rows, self._max_rows) * self._pitch)

    def minimumSizeHint(self) -> QSize:
        return QSize(theme().px(100), self._pitch if self._max_rows else theme().px(46))

    def _between(self, top: int, bottom: int) -> range:
        """The chips that reach into these heights of the viewport."""
        scrolled = self.scrolled.y()
        return range(
            bisect_left(self._boxes, top + scrolled, key=QRect.bottom),
            bisect_right(self._boxes, bottom + scrolled, key=QRect.top),
        )

    def _chip_at(self, point: QPoint) -> int | None:
        line = self._between(point.y(), point.y())
        return next((each for each in line if self.chip_box(each).contains(point)), None)

    def _nearest(self, point: QPoint) -> int:
        line = self._between(point.y() - self._gap, point.y())
        return min(
            line, key=lambda each: abs(self._boxes[each].center().x() - point.x()), default=self._current
        )

    def _selected(self) -> range:
        if self._anchor is None or self._anchor == self._current:
            return range(0)
        return range(min(self._anchor, self._current), max(self._anchor, self._current) + 1)

    def paint(self, painter: QPainter) -> None:
        selected, ratio = self._selected(), self.devicePixelRatioF()
        for index in self._between(0, self.viewport().height()):
            chip, box, lit = self.chips[index], self.chip_box(index), index in selected or index in self.lit
            outline = self._outline(index, lit)
            if is_vector(painter) or painter.device().devicePixelRatioF() != ratio:  # for export
                painter.save()
                painter.translate(box.topLeft())
                self._paint_chip(painter, chip, QRect(QPoint(), box.size()), outline, lit)
                painter.restore()
                continue
            # Antialiased outlines are slow, so each look of a chip is drawn once.
            look = chip.text, chip.style, chip.notes, chip.shade, lit, outline.color().rgb(), outline.width()
            key = repr((look, box.width(), box.height(), self._size, ratio, theme().colours.panel))
            picture = QPixmap()
            if not QPixmapCache.find(key, picture):
                picture = QPixmap(box.size() * ratio)
                picture.setDevicePixelRatio(ratio)
                picture.fill(Qt.GlobalColor.transparent)
                with QPainter(picture) as inner:
                    self._paint_chip(inner, chip, QRect(QPoint(), box.size()), outline, lit)
                QPixmapCache.insert(key, picture)
            painter.drawPixmap(box.topLeft(), picture)

    def _paint_chip(self, painter: QPainter, chip: Chip, box: QRect, outline: QPen, lit: bool) -> None:
        fill, ink, faint = self._colours(chip, lit)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(outline)
        painter.setBrush(fill)
        inset = outline.widthF() / 2
        painter.drawRoundedRect(QRectF(box).adjusted(inset, inset, -inset, -inset), 5, 5)
        painter.setFont(self.type_of(self._note_size(self._size)))
        painter.setPen(faint)
        line = painter.fontMetrics().height()
        below = len(chip.notes) * line + (self._gap // 2 if chip.notes else 0)
        for number, note in enumerate(chip.notes):
            draw_elided(
                painter, QRect(0, box.bottom() - below + number * line, box.width(), line), CENTRED, note
            )
        painter.setFont(self.type_of(self._size))
        painter.setPen(ink)
        draw_elided(painter, box.adjusted(0, 0, 0, -below), CENTRED, chip.text)

    def _colours(self, chip: Chip, lit: bool) -> tuple[QColor, QColor, QColor]:
        """The fill, the text and the notes."""
        colours = theme().colours
        if chip.shade is not None:
            return shade(chip.shade), QColor(colours.text), QColor(colours.text)
        fill, ink, faint = {
            "plain": (colours.panel, colours.text, colours.muted),
            "special": (colours.window, colours.muted, colours.muted),
            "mask": (colours.accent, colours.on_accent, colours.on_accent),
            "marked": (colours.warning_soft, colours.text, colours.muted),
            "tinted": (colours.accent_soft, colours.text, colours.muted),
        }[chip.style]
        return shade(0.6) if lit and chip.style != "mask" else QColor(fill), QColor(ink), QColor(faint)

    def _outline(self, index: int, lit: bool) -> QPen:
        colours = theme().colours
        if self.hasFocus() and index == self._current:
            return QPen(QColor(colours.text), 2)
        if lit or index == self._hovered:
            return QPen(QColor(colours.accent), 2)
        return QPen(QColor(colours.mark if self.chips[index].style == "marked" else colours.border))

    def hover(self, point: QPoint | None) -> None:
        index = None if point is None else self._chip_at(point)
        if index != self._hovered:
            self._hovered = index
            self.viewport().update()
            self.pointed.emit(index)

    def tip_at(self, point: QPoint) -> str:
        index = self._chip_at(point)
        return "" if index is None else self.chips[index].tip

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._anchor = self._chip_at(event.position().toPoint())
        if event.button() != Qt.MouseButton.LeftButton:
            self._anchor = None
        if self._anchor is not None:
            self._move_to(self._anchor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._draggable and self._anchor is not None and event.buttons() & Qt.MouseButton.LeftButton:
            self._move_to(self._nearest(event.position().toPoint()))
        super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._anchor is not None:
            self._act()

    def _act(self) -> None:
        selected, self._anchor = self._selected(), None
        self.viewport().update()
        if selected:
            self.dragged.emit(selected[0], selected[-1])
        else:
            self.activated.emit(self._current)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        ends: dict[int, int] = {Qt.Key.Key_Home: 0, Qt.Key.Key_End: len(self.chips) - 1}
        if self.chips and event.key() in ACTIVATING:
            self._act()
        elif self.chips and event.key() in ARROWS.keys() | ends:
            if not (self._draggable and event.modifiers() & Qt.KeyboardModifier.ShiftModifier):
                self._anchor = None
            elif self._anchor is None:
                self._anchor = self._current
            down, right = ARROWS.get(event.key(), (0, 0))
            below = self._nearest(self.chip_box(self._current).center() + QPoint(0, down * self._pitch))
            self._move_to(ends.get(event.key(), below if down else self._current + right))
            self.pointed.emit(self._current)
        else:
            super().keyPressEvent(event)

    def _move_to(self, index: int) -> None:
        self._current = min(max(index, 0), len(self.chips) - 1)
        self.reveal(self.chip_box(self._current))
        self.setAccessibleDescription(self.chips[self._current].text)
