"""Arranges a figure's parts in the window's rows and columns, at the sizes that the page allows."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from PySide6.QtCore import QMargins, QPoint, QRect, QSize
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QAbstractSpinBox, QLabel, QTextEdit, QWidget

from app.widgets.cards import Card
from app.widgets.export.blocks import GAP, Bars, Block, Chart, Scrolled, Text, Words
from app.widgets.export.figures import parts_of
from app.widgets.export.table_block import TableBlock
from app.widgets.painted_view import PaintedView
from app.widgets.plots.plot import Plot
from app.widgets.plots.probability_bars import ProbabilityBars
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.table_view import TableView
from app.widgets.theme import theme

_PADDING = QMargins(8, 6, 8, 6)


class Share(NamedTuple):
    block: Block
    weight: int  # its size in the window


def _divided(room: int, least: Sequence[int], weights: Sequence[int]) -> list[int]:
    """In proportion to the weights, but none with less than its least."""
    sizes = list(least)
    free = [at for at, weight in enumerate(weights) if weight]
    while free:
        unit = (room - sum(size for at, size in enumerate(sizes) if at not in free)) / sum(
            weights[at] for at in free
        )
        if all(unit * weights[at] >= least[at] for at in free):
            return [int(unit * weights[at]) if at in free else size for at, size in enumerate(sizes)]
        free = [at for at in free if unit * weights[at] >= least[at]]
    return sizes


class Down(Block):
    def __init__(self, shares: Sequence[Share]) -> None:
        self._shares, self.grows = shares, any(each.block.grows for each in shares)

    def least_width(self) -> int:
        return max(each.block.least_width() for each in self._shares)

    def height(self, width: int) -> int:
        return sum(each.block.height(width) + GAP for each in self._shares) - GAP

    def place(self, box: QRect) -> Iterator[tuple[Block, QRect]]:
        wanted = [each.block.height(box.width()) for each in self._shares]
        weights = [each.weight * each.block.grows for each in self._shares]
        room, top = box.height() - GAP * (len(wanted) - 1), box.top()
        if sum(wanted) > room:  # the tall ones give way
            weights = [size * bool(weight) for size, weight in zip(wanted, weights, strict=True)]
            wanted = [
                min(size, theme().px(60)) if weight else size
                for size, weight in zip(wanted, weights, strict=True)
            ]
        for share, height in zip(self._shares, _divided(room, wanted, weights), strict=True):
            yield from share.block.place(QRect(box.left(), top, box.width(), height))
            top += height + GAP


class Across(Block):
    """Side by side. What the width cannot hold goes into further rows."""

    def __init__(self, shares: Sequence[Share]) -> None:
        self._shares, self.grows = shares, any(each.block.grows for each in shares)
        self._least = [each.block.least_width() for each in shares]

    def least_width(self) -> int:
        return max(self._least)

    def _wrapped(self, width: int) -> Down | None:
        fitting = sum(sum(self._least[: at + 1]) + GAP * at <= width for at in range(len(self._least)))
        if fitting == len(self._shares) or len(self._shares) == 1:
            return None
        rows = self._shares[: max(1, fitting)], self._shares[max(1, fitting) :]
        return Down([Share(Across(row), 1) for row in rows])

    def _widths(self, width: int) -> list[int]:
        least = [min(each, width) for each in self._least]
        return _divided(width - GAP * (len(least) - 1), least, [each.weight for each in self._shares])

    def height(self, width: int) -> int:
        if rows := self._wrapped(width):
            return rows.height(width)
        return max(
            each.block.height(own) for each, own in zip(self._shares, self._widths(width), strict=True)
        )

    def place(self, box: QRect) -> Iterator[tuple[Block, QRect]]:
        if rows := self._wrapped(box.width()):
            yield from rows.place(box)
            return
        left = box.left()
        for share, width in zip(self._shares, self._widths(box.width()), strict=True):
            yield from share.block.place(QRect(left, box.top(), width, box.height()))
            left += width + GAP


class Framed(Block):
    def __init__(self, inner: Block) -> None:
        self._inner, self.grows = inner, inner.grows

    def least_width(self) -> int:
        return self._inner.least_width() + 2 * _PADDING.left()

    def height(self, width: int) -> int:
        return self._inner.height(width - 2 * _PADDING.left()) + 2 * _PADDING.top()

    def place(self, box: QRect) -> Iterator[tuple[Block, QRect]]:
        yield self, box
        yield from self._inner.place(box - _PADDING)

    def paint(self, painter: QPainter, size: QSize) -> None:
        painter.setPen(QColor(theme().colours.border))
        painter.drawRect(QRect(QPoint(), size).adjusted(0, 0, -1, -1))


class Shrunk(Block):
    """A view that is drawn smaller, if it is given less than its least width."""

    def __init__(self, inner: Block) -> None:
        self._inner, self._least = inner, inner.least_width()

    def scale(self, width: int) -> float:
        return min(1.0, max(1, width) / max(1, self._least))

    def least_width(self) -> int:
        return self._least

    def height(self, width: int) -> int:
        return round(self.scale(width) * self._inner.height(max(width, self._least)) + 0.49)

    def paint(self, painter: QPainter, size: QSize) -> None:
        scale = self.scale(size.width())
        painter.scale(scale, scale)
        self._inner.paint(painter, size / scale)


def _box(widget: QWidget) -> QRect:
    return QRect(widget.mapToGlobal(QPoint()), widget.size())


def _bands(
    widgets: Sequence[QWidget], span: Callable[[QRect], tuple[int, int]]
) -> list[tuple[list[QWidget], int]]:
    """The groups that a straight gap divides, each with its extent."""
    bands: list[tuple[list[QWidget], int, int]] = []
    for widget in sorted(widgets, key=lambda each: span(_box(each))):
        start, end = span(_box(widget))
        if bands and start <= bands[-1][2]:
            group, start, last = bands.pop()
            bands.append(([*group, widget], start, max(last, end)))
        else:
            bands.append(([widget], start, end))
    return [(group, end - start + 1) for group, start, end in bands]


def _is_words(widget: QWidget) -> bool:
    return isinstance(widget, QLabel | QAbstractSpinBox | ShadeLegend)


def arranged(widgets: Sequence[QWidget], tallest: int) -> Block:
    """Cards, or the parts of one, cut into rows and columns along the gaps between them in the window.

    What scrolls in the window asks for a height of `tallest` at most.
    """
    rows = _bands(widgets, lambda box: (box.top(), box.bottom()))
    if len(rows) > 1:
        return Down([Share(arranged(group, tallest), extent) for group, extent in rows])
    if all(map(_is_words, widgets)):
        return Words(sorted(widgets, key=lambda each: _box(each).left()))
    if len(widgets) == 1:
        return _block_of(widgets[0], tallest)
    columns = _bands(widgets, lambda box: (box.left(), box.right()))
    if len(columns) == 1:  # they overlap, as a card that is scrolled out of sight may
        return Down([Share(arranged([each], tallest), each.height()) for each in rows[0][0]])
    return Across([Share(arranged(group, tallest), extent) for group, extent in columns])


def _block_of(widget: QWidget, tallest: int) -> Block:
    if isinstance(widget, QTextEdit):
        return Text(widget, tallest)
    if isinstance(widget, Plot | ProbabilityBars):
        return Shrunk(Chart(widget) if isinstance(widget, Plot) else Bars(widget))
    if isinstance(widget, PaintedView | TableView):
        return Shrunk(
            Scrolled(widget, tallest) if isinstance(widget, PaintedView) else TableBlock(widget, tallest)
        )
    inner = arranged(parts_of(widget), tallest)
    return Framed(inner) if isinstance(widget, Card) else inner
