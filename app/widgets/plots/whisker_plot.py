"""Points joined into curves, each with its intervals on both axes."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pyqtgraph as pg
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QPen

from app.widgets.plots.plot import Series
from app.widgets.plots.scatter_plot import Point, ScatterPlot

Whisker: TypeAlias = tuple[QPointF, QPointF]


class WhiskerPlot(ScatterPlot):
    def __init__(self, x_label: str, y_label: str) -> None:
        self._whiskers: Mapping[Series, Sequence[Whisker]] = {}
        super().__init__(x_label, y_label, clickable=True)

    def set_curves(
        self, points: Mapping[Series, Sequence[Point]], whiskers: Mapping[Series, Sequence[Whisker]]
    ) -> None:
        self._whiskers = whiskers
        self.set_points(points)
        ends = [QPointF(each.x, each.y) for own in points.values() for each in own]
        ends += [end for own in whiskers.values() for whisker in own for end in whisker]
        if ends:
            xs, ys = [end.x() for end in ends], [end.y() for end in ends]
            self.set_ranges((min(xs), max(xs)), (min(ys), max(ys)))

    def _draw(self, series: Series) -> None:
        super()._draw(series)
        if len(self.points[series]) > 1:
            self._items[series].setPen(pg.mkPen(series.ink(), width=2))

    def _paint_captions(self, painter: QPainter) -> None:
        for series, whiskers in self._whiskers.items():
            ink = series.ink()
            ink.setAlphaF(0.6)
            painter.setPen(QPen(ink, 1))
            for whisker in whiskers:
                painter.drawLine(*map(self._plot.vb.mapViewToScene, whisker))
        super()._paint_captions(painter)
