"""A few named values, each with its interval."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pyqtgraph as pg

from app.widgets.controls import shortened
from app.widgets.plots.plot import Plot, Series
from app.widgets.table_view import Table
from app.widgets.theme import theme


class Measurement(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan


class IntervalPlot(Plot):
    def __init__(self, x_label: str, y_label: str) -> None:
        super().__init__(x_label, y_label, whole_x=False)
        self.estimates: Mapping[str, Measurement] = {}
        self._measure = x_label
        self._plot.invertY(True)
        self._plot.showGrid(x=True, y=False, alpha=0.15)
        self._restyle()

    def show_estimates(self, estimates: Mapping[str, Measurement], measure: str) -> None:
        self.estimates, self._measure = estimates, measure
        bounded = any(math.isfinite(each.low) for each in estimates.values())
        self.set_labels(measure + ", with its 95% interval" * bounded)
        ends = [end for each in estimates.values() for end in each if math.isfinite(end)] or [0.0]
        room = 0.06 * (max(ends) - min(ends)) or 0.05 * max(1.0, abs(ends[0]))
        self.set_x_range(min(ends) - room, max(ends) + room)
        self.set_y_range(-0.4, len(estimates) - 0.6)

    def _drawn_table(self) -> Table:
        names = (self._labels["left"], self._measure, "95% from", "95% to")
        return names, [(name, *estimate) for name, estimate in self.estimates.items()]

    def _restyle(self) -> None:
        super()._restyle()
        px, names = theme().px, [shortened(self, name, 190) for name in self.estimates]
        self._legend.hide()
        self.set_ticks("left", dict(enumerate(names)))
        widest = max(map(self.fontMetrics().horizontalAdvance, names), default=0)
        self._plot.getAxis("left").setWidth(widest * 12 // 14 + px(34))
        self._plot.clear()
        for place, (value, low, high) in enumerate(self.estimates.values()):
            series = Series("", place)
            if math.isfinite(low + high):
                self._plot.plot([low, high], [place, place], pen=pg.mkPen(series.ink(), width=px(3)))
            if math.isfinite(value):
                self._plot.plot(
                    [value],
                    [place],
                    symbol=series.symbol,
                    symbolSize=px(13),
                    symbolBrush=series.ink(),
                    symbolPen=None,
                )
