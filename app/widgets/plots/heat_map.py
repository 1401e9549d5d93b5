"""A matrix as coloured cells, with its labels always in sight and its numbers where they fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QRect, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QFontMetrics, QImage, QKeyEvent, QMouseEvent, QPainter, QPen

from app.widgets.painted_view import (
    ACTIVATING,
    ARROWS,
    CENTRED,
    TO_LEFT,
    TO_RIGHT,
    PaintedView,
    draw_elided,
    draw_upwards,
)
from app.widgets.table_view import Table
from app.widgets.theme import LIGHT, Colours, heat, theme
from app.widgets.vector import draw_cells

Cell: TypeAlias = tuple[int, int]
_LEAST_CELL = 3  # pixels
_MOST_NUMBERED = 16  # columns of a whole matrix, for which a figure makes room
_LEVELS = 127  # on each side of zero


@lru_cache(maxsize=2)
def _palette(_colours: Colours) -> NDArray[np.uint32]:
    return np.array([*(heat(level / _LEVELS).rgba() for level in range(-_LEVELS, _LEVELS + 1)), 0], np.uint32)


def heat_image(strengths: NDArray[np.floating]) -> QImage:
    """One pixel for each value from -1 to 1. NaN is transparent."""
    levels = np.nan_to_num(np.rint(strengths.clip(-1, 1) * _LEVELS) + _LEVELS, nan=2 * _LEVELS + 1)
    pixels = np.ascontiguousarray(_palette(theme().colours)[levels.astype(np.uint8)])
    height, width = pixels.shape
    return QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_ARGB32_Premultiplied).copy()


@dataclass(frozen=True, eq=False)
class Matrix:
    strengths: NDArray[np.floating]  # from -1 to 1; NaN is hatched
    rows: Sequence[str]  # not drawn if there is no `row_title`
    columns: Sequence[str] | None  # None: numbered, and squeezed to fit
    row_title: str
    column_title: str
    text: Callable[[int, int], str] | None = None
    widest_text: str = "100"
    values: NDArray[np.number | np.str_] | None = None  # what the strengths stand for, if they are scaled
    is_ruled: bool = False  # lines divide the cells, where their shades would not

    def as_table(self) -> Table:
        values = self.strengths if self.values is None else self.values
        columns = self.columns or [str(number) for number in range(1, values.shape[1] + 1)]
        # By way of text, so that a float32 has no more digits than it knows.
        cells = (row.astype(str).astype(float) if row.dtype == np.float32 else row for row in values)
        corner = f"{self.row_title or 'Row'} / {self.column_title}"
        return (corner, *columns), ((name, *own.tolist()) for name, own in zip(self.rows, cells, strict=True))


class HeatMap(PaintedView):
    activated = Signal(object)  # a cell, by a click, Space or Enter
    pointed = Signal(object)  # the cell under the mouse or the keyboard's cursor, or None

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.matrix: Matrix | None = None
        self.cell: Cell | None = None
        self._whole = False
        self._image: tuple[object, QImage] | None = None
        self._area = QRect()  # of the cells, in the viewport
        self._height = self._width = self._size = 1.0
        self._upright = self._has_gaps = False

    def set_matrix(self, matrix: Matrix) -> None:
        self.matrix, self._image, self.cell = matrix, None, None
        self._has_gaps = bool(np.isnan(matrix.strengths).any())
        self.refresh()

    def as_table(self) -> Table:
        return self.matrix.as_table() if self.matrix else ((), ())

    def show_whole(self, whole: bool) -> None:
        """Shrink the cells until all are in sight, in place of scrolling."""
        self._whole = whole
        self.refresh()

    def mark(self, cell: Cell | None) -> None:
        self.cell = cell
        self.viewport().update()

    def lay_out(self) -> QSize:
        matrix, room, px = self.matrix, self.viewport().size() - QSize(1, 1), theme().px
        if matrix is None:
            return QSize()
        rows, columns = matrix.strengths.shape
        across = (
            room.width() / (columns + 3) / (1 + 0.55 * len(matrix.widest_text)) if matrix.columns else px(13)
        )
        self._size = max(px(11), min(px(17), room.height() / (rows + 4) * 0.5, across))
        metrics = QFontMetrics(self.type_of(self._size))
        line = metrics.height()
        widest = max(map(metrics.horizontalAdvance, matrix.rows)) if matrix.row_title else 0
        left = line * bool(matrix.row_title) + min(widest + px(8), room.width() * 2 // 5)
        self._width = (room.width() - left) / columns
        if matrix.columns and not self._whole:
            self._width = max(self._width, metrics.horizontalAdvance(matrix.widest_text) + 1)
        longest = max(map(metrics.horizontalAdvance, matrix.columns or ("",)))
        self._upright = longest > self._width
        top = line + (min(longest + px(6), room.height() // 4) if self._upright else line + px(2))
        self._height = (room.height() - top) / rows
        if not self._whole:
            self._height = max(self._height, line)
        self._width, self._height = max(self._width, 0.01), max(self._height, 0.01)
        self._area = QRect(left, top, room.width() - left, room.height() - top)
        return QSize(left + round(columns * self._width), top + round(rows * self._height))

    def grid(self) -> tuple[QPoint, QSizeF]:
        return self._area.topLeft() + QPoint(1, 1), QSizeF(self._width, self._height)

    def width_in_figure(self) -> int:
        matrix, px = self.matrix, theme().px
        if not matrix or not matrix.columns or (self._whole and len(matrix.columns) > _MOST_NUMBERED):
            return super().width_in_figure()
        advance = QFontMetrics(self.type_of(px(12))).horizontalAdvance
        labels = min(px(170), px(26) + max(map(advance, matrix.rows)))
        return max(px(240), min(px(480), labels + len(matrix.columns) * (advance(matrix.widest_text) + 2)))

    def height_in_figure(self) -> int:
        rows = len(self.matrix.rows) if self.matrix else 0
        labels = theme().px(84 if self._upright else 40)
        return labels + rows * QFontMetrics(self.type_of(theme().px(12))).height()

    def cell_box(self, row: int, column: int) -> QRect:
        corner = self._area.topLeft() - self.scrolled
        left, top = round(column * self._width), round(row * self._height)
        right, bottom = round((column + 1) * self._width), round((row + 1) * self._height)
        return QRect(left, top, max(1, right - left), max(1, bottom - top)).translated(corner)

    def _in_sight(self, matrix: Matrix) -> tuple[range, range]:
        rows, columns = (
            range(int(start / size), min(count, math.ceil((start + length) / size)))
            for start, length, size, count in (
                (self.scrolled.y(), self._area.height(), self._height, len(matrix.rows)),
                (self.scrolled.x(), self._area.width(), self._width, matrix.strengths.shape[1]),
            )
        )
        return rows, columns

    def paint(self, painter: QPainter) -> None:
        matrix, colours = self.matrix, theme().colours
        rows, columns = self._in_sight(matrix) if matrix else (range(0), range(0))
        if not matrix or not rows or not columns:
            return
        painter.setFont(self.type_of(self._size))
        self._paint_labels(painter, matrix, rows, columns)
        seen = self.cell_box(rows[0], columns[0]).united(self.cell_box(rows[-1], columns[-1]))
        painter.setClipping(False)
        painter.setPen(QColor(colours.border))
        painter.drawRect(seen.intersected(self._area).adjusted(-1, -1, 0, 0))
        painter.setClipRect(self._area)
        if self._has_gaps:
            painter.fillRect(seen, QBrush(QColor(colours.border), Qt.BrushStyle.BDiagPattern))
        image = self._picture(matrix)
        part = QRect(columns[0], rows[0], len(columns), len(rows))
        draw_cells(painter, seen, image if self._whole else image.copy(part))
        if matrix.is_ruled:
            painter.drawRects([self.cell_box(row, column) for row in rows for column in columns])
        metrics = painter.fontMetrics()
        fits = (
            self._width >= metrics.horizontalAdvance(matrix.widest_text) and self._height >= metrics.ascent()
        )
        if matrix.text and fits:
            self._paint_numbers(painter, matrix, matrix.text, rows, columns)
        if self.cell:
            painter.setPen(QPen(QColor(colours.text), 2))
            painter.drawRect(self.cell_box(*self.cell))

    def _picture(self, matrix: Matrix) -> QImage:
        # Where cells are too small to see, a patch shows its largest value. A mean would hide a thin column.
        patch = math.ceil(_LEAST_CELL / min(self._height, self._width)) if self._whole else 1
        if self._image is None or self._image[0] != (theme().colours, patch):
            strengths = matrix.strengths
            for axis, length in enumerate(strengths.shape if patch > 1 else ()):
                strengths = np.fmax.reduceat(strengths, np.arange(0, length, patch), axis)
            self._image = (theme().colours, patch), heat_image(strengths)
        return self._image[1]

    def _paint_numbers(
        self, painter: QPainter, matrix: Matrix, text: Callable[[int, int], str], rows: range, columns: range
    ) -> None:
        inks = QColor(theme().colours.text), QColor(theme().colours.on_accent)
        for row in rows:
            for column, strength in enumerate(matrix.strengths[row, columns].tolist(), columns[0]):
                if not math.isnan(strength) and (words := text(row, column)):
                    painter.setPen(QColor(LIGHT.text) if strength < -0.62 else inks[strength > 0.62])
                    box = self.cell_box(row, column)
                    if len(words) <= 3:
                        painter.drawText(box, CENTRED, words)
                    else:
                        draw_elided(painter, box, CENTRED, words)

    def _paint_labels(self, painter: QPainter, matrix: Matrix, rows: range, columns: range) -> None:
        colours, area, line = theme().colours, self._area, painter.fontMetrics().height()
        marked_row, marked_column = self.cell or (None, None)
        painter.setPen(QColor(colours.muted))
        draw_upwards(painter, QRect(0, area.top(), line, area.height()), CENTRED, matrix.row_title)
        draw_elided(painter, QRect(area.left(), 0, area.width(), line), CENTRED, matrix.column_title)

        spill = line // 2 if self._whole else 0
        painter.setClipRect(QRect(line, area.top() - spill, area.left(), area.height() + spill))
        for row in rows[:: math.ceil(0.8 * line / self._height)] if matrix.row_title else ():
            painter.setPen(QColor(colours.accent if row == marked_row else colours.text))
            top = self.cell_box(row, 0).center().y() - line // 2
            draw_elided(painter, QRect(line, top, area.left() - line - 4, line), TO_RIGHT, matrix.rows[row])

        painter.setClipRect(QRect(area.left() - spill, line, area.width() + spill, area.top()))
        if matrix.columns is None:
            painter.setPen(QColor(colours.text))
            box = QRect(area.left(), line, area.width(), line)
            painter.drawText(box, TO_LEFT, "1")
            painter.drawText(box, TO_RIGHT, f"{len(columns):,}")
            return
        for column in columns[:: math.ceil(0.8 * line / self._width) if self._upright else 1]:
            painter.setPen(QColor(colours.accent if column == marked_column else colours.text))
            cell, name = self.cell_box(0, column), matrix.columns[column]
            if self._upright:
                left = cell.center().x() - line // 2
                if self._whole and left + 0.8 * line > area.right():
                    break  # half of it would be cut off
                draw_upwards(painter, QRect(left, line, line, area.top() - line - 2), TO_LEFT, name)
            else:
                painter.drawText(QRect(cell.left(), line, cell.width(), line), CENTRED, name)

    def hover(self, point: QPoint | None) -> None:
        cell = None
        if self.matrix and point is not None and self._area.contains(point):
            inner = point - self._area.topLeft() + self.scrolled
            cell = self._clamped(self.matrix, int(inner.y() / self._height), int(inner.x() / self._width))
        self._point_at(cell)

    def _clamped(self, matrix: Matrix, row: int, column: int) -> Cell:
        rows, columns = matrix.strengths.shape
        return min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)

    def _point_at(self, cell: Cell | None) -> None:
        if cell != self.cell:
            self.mark(cell)
            self.pointed.emit(cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.matrix and event.key() in ARROWS:
            (row, column), (down, right) = self.cell or (0, 0), ARROWS[event.key()]
            cell = self._clamped(self.matrix, row + down, column + right) if self.cell else (0, 0)
            self._point_at(cell)
            self.reveal(self.cell_box(*cell), self._area)
        elif self.cell and event.key() in ACTIVATING:
            self.activated.emit(self.cell)
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.hover(event.position().toPoint())
        if self.cell:
            self.activated.emit(self.cell)
