"""The parts of a figure that is laid out for a page. Each says what room it needs, and fills what it gets."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLabel, QTextEdit, QWidget

from app.widgets.export.fitting import paint_text, text_height
from app.widgets.export.svg import SvgSurface
from app.widgets.painted_view import TO_RIGHT, PaintedView
from app.widgets.plots.plot import Plot
from app.widgets.plots.probability_bars import ProbabilityBars
from app.widgets.plots.shade_legend import Ramp
from app.widgets.pointer_hints import without_hint
from app.widgets.theme import theme

WRAPPED = Qt.TextFlag.TextWordWrap
GAP = 6
CUT_LINE = 16  # the height of the line that says what is left out
_WIDEST = 380
_UNLIMITED = QSize(2**24 - 1, 2**24 - 1)


class Block:
    grows = True  # it can use more height than it asks for

    def least_width(self) -> int:
        raise NotImplementedError

    def height(self, width: int) -> int:
        raise NotImplementedError

    def place(self, box: QRect) -> Iterator[tuple["Block", QRect]]:
        """What is to be painted in this box, and where."""
        yield self, box

    def paint(self, painter: QPainter, size: QSize) -> None:
        raise NotImplementedError


def mark_cut(painter: QPainter, size: QSize, words: str) -> QSize:
    """Says at the foot of a box that something is left out. Returns the room above that."""
    font, line = QApplication.font(), theme().px(CUT_LINE)
    font.setPixelSize(theme().px(12))
    painter.setFont(font)
    painter.setPen(QColor(theme().colours.muted))
    painter.drawText(QRect(0, size.height() - line, size.width(), line), TO_RIGHT, words)
    return size - QSize(0, line)


class Words(Block):
    """Labels and keys that share a line. They wrap, and none is cut short."""

    grows = False

    def __init__(self, parts: Sequence[QWidget]) -> None:
        self._parts = parts

    def least_width(self) -> int:
        line = self._boxes(10_000)[-1].right() + 1
        return min(line, max(theme().px(110), min(theme().px(180), line // 7)))

    def height(self, width: int) -> int:
        return max(box.bottom() for box in self._boxes(width)) + 1

    def _boxes(self, width: int) -> list[QRect]:
        boxes, left, top = list[QRect](), 0, 0
        for part in self._parts:
            size = part.size()
            if isinstance(part, QLabel | QAbstractSpinBox):
                text = without_hint(part.text())
                size = part.fontMetrics().boundingRect(QRect(0, 0, width - 2, 0), WRAPPED, text).size()
                size = QSize(min(width, size.width() + 2), size.height())
            if left and left + size.width() > width:
                left, top = 0, max(box.bottom() for box in boxes) + 2
            boxes.append(QRect(QPoint(left, top), size))
            left += size.width() + GAP
        return boxes

    def paint(self, painter: QPainter, size: QSize) -> None:
        boxes = self._boxes(size.width())
        for part, box in zip(self._parts, boxes, strict=True):
            line = max(each.height() for each in boxes if each.top() == box.top())
            _paint_words(painter, part, box.translated(0, (line - box.height()) // 2))


def _paint_words(painter: QPainter, part: QWidget, box: QRect) -> None:
    painter.save()
    painter.translate(box.topLeft())
    if isinstance(part, QLabel | QAbstractSpinBox):
        painter.setFont(part.font())
        painter.setPen(part.palette().color(part.foregroundRole()))
        wrap = WRAPPED if box.height() >= 2 * part.fontMetrics().height() else Qt.TextFlag.TextDontClip
        painter.drawText(QRect(QPoint(), box.size()), wrap, without_hint(part.text()))
    elif isinstance(part, Ramp):
        part.paint(painter)
    else:
        for child in part.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly):
            _paint_words(painter, child, child.geometry())
    painter.restore()


class Text(Block):
    def __init__(self, text: QTextEdit, tallest: int) -> None:
        self.text, self._tallest, self.pixels = text, tallest, theme().px(14)

    def least_width(self) -> int:
        return theme().px(120)

    def height(self, width: int) -> int:
        return min(self._tallest, text_height(self.text, theme().px(14), width))

    def paint(self, painter: QPainter, size: QSize) -> None:
        if text_height(self.text, self.pixels, size.width()) > size.height():
            size = mark_cut(painter, size, "… and more")
        paint_text(self.text, painter, self.pixels, size)


@contextmanager
def _resized(view: QWidget, size: QSize) -> Iterator[None]:
    """The window draws nothing before the view is put back, so nobody sees this."""
    before, least, most = view.size(), view.minimumSize(), view.maximumSize()
    view.setMinimumSize(0, 0)
    view.setMaximumSize(_UNLIMITED)
    try:
        view.resize(size)
        yield
    finally:
        view.setMinimumSize(least)
        view.setMaximumSize(most)
        view.resize(before)


class Bars(Block):
    def __init__(self, bars: ProbabilityBars) -> None:
        self._bars = bars

    def least_width(self) -> int:
        longest = max(
            (self._bars.fontMetrics().horizontalAdvance(bar.label) for bar in self._bars.bars), default=0
        )
        return min(theme().px(_WIDEST), max(2 * longest + theme().px(20), longest + theme().px(150)))

    def height(self, width: int) -> int:
        return self._bars.minimumSizeHint().height()

    def paint(self, painter: QPainter, size: QSize) -> None:
        needed, count, most = self.height(size.width()), len(self._bars.bars), None
        if needed > size.height() + 1:
            most = max(0, (size.height() - theme().px(CUT_LINE)) * count // needed)
            mark_cut(painter, size, f"{most} of {count}")
        self._bars.paint(painter, QSize(size.width(), max(needed, size.height())), most)


class Chart(Block):
    def __init__(self, plot: Plot) -> None:
        self._plot = plot

    def least_width(self) -> int:
        return self._plot.width_in_figure()

    def height(self, width: int) -> int:
        return self._plot.height_in_figure(width)

    def paint(self, painter: QPainter, size: QSize) -> None:
        # pyqtgraph keeps lines, labels and symbols at their size under any scale. An SVG scales as a whole.
        surface = SvgSurface(size, "")
        with _resized(self._plot, size), QPainter(surface) as recorder:
            self._plot.paint(recorder)
        QSvgRenderer(surface.as_bytes()).render(painter, QRect(QPoint(), size))


class Scrolled(Block):
    """A view that may scroll. It is scrolled as far as in the window, and has only whole rows and columns."""

    def __init__(self, view: PaintedView, tallest: int) -> None:
        self._view, self._tallest = view, tallest

    def least_width(self) -> int:
        return self._view.width_in_figure()

    def height(self, width: int) -> int:
        with self._without_bars(QSize(width, self._view.minimumSizeHint().height())):
            return min(self._tallest, self._view.height_in_figure())

    def paint(self, painter: QPainter, size: QSize) -> None:
        view = self._view
        bars = view.horizontalScrollBar(), view.verticalScrollBar()
        shares = [bar.value() / max(1, bar.maximum()) for bar in bars]
        with self._without_bars(size):
            if any(bar.maximum() > GAP for bar in bars):
                view.resize(mark_cut(painter, size, "Only a part is shown"))
            for _ in range(2):  # a view may choose other rows for its new size
                content, (corner, cell) = view.lay_out(), view.grid()
                room = view.viewport().size()
                across = _whole(room.width(), content.width(), corner.x(), cell.width())
                down = _whole(room.height(), content.height(), corner.y(), cell.height())
                view.resize(view.size() - room + QSize(across, down))
            cell = view.grid()[1]
            for bar, share, step in zip(bars, shares, (cell.width() or 1, cell.height() or 1), strict=True):
                bar.setValue(round(round(share * bar.maximum() / step) * step))
            painter.setClipRect(view.rect())
            painter.setFont(view.font())
            painter.setPen(QColor(theme().colours.text))
            view.paint(painter)

    @contextmanager
    def _without_bars(self, size: QSize) -> Iterator[None]:
        view, off = self._view, Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        across, down, scrolled = (
            view.horizontalScrollBarPolicy(),
            view.verticalScrollBarPolicy(),
            view.scrolled,
        )
        view.setHorizontalScrollBarPolicy(off)
        view.setVerticalScrollBarPolicy(off)
        try:
            with _resized(view, size):
                yield
        finally:
            view.setHorizontalScrollBarPolicy(across)
            view.setVerticalScrollBarPolicy(down)
            QApplication.sendPostedEvents(view)  # the bars come back, and with them the old viewport
            view.horizontalScrollBar().setValue(scrolled.x())
            view.verticalScrollBar().setValue(scrolled.y())


def _whole(room: int, content: int, start: int, step: float) -> int:
    if content <= room or not step:
        return room
    return start + math.ceil(max(1, (room - start) // step) * step)
