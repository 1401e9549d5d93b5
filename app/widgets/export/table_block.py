"""A table that is set again for a figure: whole rows, from the first in sight, with long cells wrapped."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from app.widgets.export.blocks import CUT_LINE, GAP, WRAPPED, Block, mark_cut
from app.widgets.table_view import TableView
from app.widgets.theme import theme

_MOST_ROWS, _MOST_LINES = 40, 4
_SIZES = (14, 12)


class TableBlock(Block):
    def __init__(self, table: TableView, tallest: int) -> None:
        model, first = table.model(), max(0, table.rowAt(0))
        columns = [at for at in range(model.columnCount()) if not table.isColumnHidden(at)]
        self._font, self._tallest, self._count = table.font(), tallest, model.rowCount()
        self._rows = [[model.headerData(at, Qt.Orientation.Horizontal) for at in columns]] + [
            [model.index(row, at).data() for at in columns]
            for row in range(first, min(model.rowCount(), first + _MOST_ROWS))
        ]

    def _type(self, pixels: int, *, bold: bool) -> QFont:
        font = QFont(self._font)
        font.setPixelSize(theme().px(pixels))
        font.setBold(bold)
        return font

    def _wanted(self, pixels: int, *, wrapped: bool = False) -> list[int]:
        """Each column's width: on one line, or `wrapped` between words. A heading may always wrap."""
        plain, bold = (QFontMetrics(self._type(pixels, bold=each)) for each in (False, True))
        widths = []
        for name, *cells in zip(*self._rows, strict=True):
            heading = max(map(bold.horizontalAdvance, name.split()), default=0)
            whole = max([heading, *map(plain.horizontalAdvance, cells)])
            words = max([heading, *map(plain.horizontalAdvance, " ".join(cells).split())])
            least = min(whole, theme().px(130), max(words, whole // _MOST_LINES))
            widths.append(2 * GAP + (least if wrapped else whole))
        return widths

    def _widths(self, pixels: int, width: int) -> list[int]:
        """Each has its least. Then narrow columns get what they want, and wide ones share the rest."""
        widths = self._wanted(pixels, wrapped=True)
        lacks = [whole - own for whole, own in zip(self._wanted(pixels), widths, strict=True)]
        for done, at in enumerate(sorted(range(len(lacks)), key=lacks.__getitem__)):
            widths[at] += min(lacks[at], (width - sum(widths)) // (len(lacks) - done))
        return [each + (width - sum(widths)) // len(widths) for each in widths]

    def _set(self, pixels: int, widths: Sequence[int]) -> Iterator[tuple[QFont, list[str], int]]:
        """Each row's type, cells and height."""
        for index, row in enumerate(self._rows):
            metrics = QFontMetrics(font := self._type(pixels, bold=not index))
            cells = [_shortened(metrics, cell, width - GAP) for cell, width in zip(row, widths, strict=True)]
            heights = (_height(metrics, cell, width - GAP) for cell, width in zip(cells, widths, strict=True))
            yield font, cells, max(heights, default=0) + GAP

    def _whole_height(self, pixels: int, width: int) -> int:
        return sum(height for *_, height in self._set(pixels, self._widths(pixels, width)))

    def least_width(self) -> int:
        return sum(self._wanted(_SIZES[-1], wrapped=True))

    def height(self, width: int) -> int:
        """A table that would be cut short anyway does not take the room of the rest."""
        whole = self._whole_height(_SIZES[-1], width)
        return (
            whole + theme().px(CUT_LINE) * (len(self._rows) <= self._count)
            if whole <= self._tallest
            else self._tallest * 2 // 3
        )

    def paint(self, painter: QPainter, size: QSize) -> None:
        def fits(pixels: int) -> bool:
            is_narrow = (
                sum(min(each, theme().px(pixels * 14)) for each in self._wanted(pixels)) <= size.width()
            )
            return is_narrow and self._whole_height(pixels, size.width()) <= size.height()

        pixels, colours, top = next(filter(fits, _SIZES), _SIZES[-1]), theme().colours, 0
        widths = self._widths(pixels, size.width())
        rows = list(self._set(pixels, widths))
        ends = list(accumulate(height for *_, height in rows))
        if len(rows) <= self._count or ends[-1] > size.height():
            rows = rows[: bisect_right(ends, size.height() - theme().px(CUT_LINE))]
            used = QSize(size.width(), sum(height for *_, height in rows) + theme().px(CUT_LINE))
            mark_cut(painter, used, f"{max(0, len(rows) - 1)} of {self._count:,} rows")
        for font, cells, height in rows:
            painter.setFont(font)
            painter.setPen(QColor(colours.text))
            for cell, left, width in zip(cells, accumulate([0, *widths]), widths, strict=False):
                painter.drawText(
                    QRect(left, top, width - GAP, height), WRAPPED | Qt.AlignmentFlag.AlignVCenter, cell
                )
            top += height
            painter.setPen(QColor(colours.muted if font.bold() else colours.border))
            painter.drawLine(0, top - 1, size.width(), top - 1)


def _height(metrics: QFontMetrics, text: str, width: int) -> int:
    return metrics.boundingRect(QRect(0, 0, width, 0), WRAPPED, text or " ").height()


def _shortened(metrics: QFontMetrics, text: str, width: int) -> str:
    """It fits the width in a few lines, even if one word is wider."""
    words = (metrics.elidedText(word, Qt.TextElideMode.ElideRight, width) for word in text.split(" "))
    text, room = " ".join(words), _MOST_LINES * width
    while _height(metrics, text, width) > _MOST_LINES * metrics.lineSpacing() + 2 and room > 0:
        text, room = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room), room - max(1, width // 4)
    return text
