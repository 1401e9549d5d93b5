"""Points, with captions that keep out of each other's way."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QWidget

from app.widgets.plots.plot import Plot, Series
from app.widgets.table_view import Table
from app.widgets.theme import theme

_CROWDED = 50  # points in a series


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    caption: str = ""
    about: str = ""  # its name in a table, if it has no caption


class ScatterPlot(Plot):
    clicked = Signal(object, int)  # a series, and a point's place in it

    def __init__(
        self, x_label: str, y_label: str, *, same_scale: bool = False, clickable: bool = False
    ) -> None:
        super().__init__(x_label, y_label, whole_x=False)
        self._ringed: tuple[Series, int] | None = None
        if clickable:
            self._view.viewport().installEventFilter(self)
            self._view.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.points: Mapping[Series, Sequence[Point]] = {}
        self._plot.setAspectLocked(same_scale)
        self._view.overlay = self._paint_captions
        self._view.setViewportUpdateMode(self._view.ViewportUpdateMode.FullViewportUpdate)
        self._restyle()

    def set_points(self, points: Mapping[Series, Sequence[Point]]) -> None:
        changed = list(points) != list(self.points)
        self.points, self._ringed = points, None
        if changed:
            self._plot.clear()
            self._items = {series: self._plot.plot() for series in points}
            self._restyle()
        for series in points:
            self._draw(series)

    def _drawn_table(self) -> Table:
        return ("Group", "Point", self._labels["bottom"], self._labels["left"]), [
            (series.title, point.caption or point.about, point.x, point.y)
            for series, points in self.points.items()
            for point in points
        ]

    def ring(self, point: tuple[Series, int] | None) -> None:
        self._ringed = point
        self._view.viewport().update()

    def place_of(self, series: Series, index: int) -> QPointF:
        """In the pixels of `canvas`."""
        point = self.points[series][index]
        at: QPointF = self._plot.vb.mapViewToScene(QPointF(point.x, point.y))
        return at

    @property
    def canvas(self) -> QWidget:
        widget: QWidget = self._view.viewport()
        return widget

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseButtonPress:
            distances = {
                (series, index): (self.place_of(series, index) - event.position()).manhattanLength()
                for series, points in self.points.items()
                for index in range(len(points))
            }
            nearest = min(distances, key=distances.__getitem__, default=None)
            if nearest and distances[nearest] <= theme().px(20):
                self.clicked.emit(*nearest)
        return False

    def set_ranges(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        self._plot.setRange(xRange=x, yRange=y, padding=0.1)

    def _draw(self, series: Series) -> None:
        points = self.points[series]
        self._items[series].setData(
            [point.x for point in points],
            [point.y for point in points],
            pen=None,
            symbol=series.symbol,
            symbolSize=theme().px(7 if series.faint else 12 if len(points) < _CROWDED else 9),
            symbolBrush=series.ink(),
            symbolPen=None if series.faint else pg.mkPen(theme().colours.panel),
            antialias=True,
        )

    def _paint_captions(self, painter: QPainter) -> None:
        font, gap = QFont(self.font()), theme().px(9)
        if self._ringed:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme().colours.text), 2))
            painter.drawEllipse(self.place_of(*self._ringed), gap, gap)
        font.setPixelSize(max(theme().px(12), min(theme().px(16), self.width() // 48)))
        painter.setFont(font)
        metrics, frame = painter.fontMetrics(), self._plot.vb.sceneBoundingRect()
        captioned = [
            (self._plot.vb.mapViewToScene(QPointF(point.x, point.y)), point.caption)
            for points in self.points.values()
            for point in points
            if point.caption
        ]
        taken = [QRectF(at.x() - gap / 2, at.y() - gap / 2, gap, gap) for at, _ in captioned]
        for at, caption in captioned:
            width, height = metrics.horizontalAdvance(caption) + 2, metrics.height()
            places = (
                QRectF(left, at.y() + (line - 0.5) * height, width, height)
                for line, left in itertools.product(
                    (0, -1, 1, -2, 2, -3, 3, -4, 4), (at.x() + gap, at.x() - gap - width, at.x() - width / 2)
                )
            )
            box = next(
                (each for each in places if frame.contains(each) and not any(map(each.intersects, taken))),
                None,
            )
            if box is None:
                continue
            taken.append(box)
            if abs(box.center().y() - at.y()) > 1:
                painter.setPen(QColor(theme().colours.border))
                painter.drawLine(at, QPointF(min(max(at.x(), box.left()), box.right()), box.center().y()))
            painter.setPen(QColor(theme().colours.text))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, caption)
