"""Several models' values in each of several groups, with their intervals."""

import math
from collections.abc import Mapping, Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt

from app.widgets.controls import shortened
from app.widgets.plots.interval_plot import Measurement
from app.widgets.plots.plot import Plot, Series
from app.widgets.table_view import Table
from app.widgets.theme import theme


class GroupedIntervals(Plot):
    def __init__(self) -> None:
        super().__init__("", "Group", whole_x=False)
        self.groups: Sequence[str] = ()
        self.values: Mapping[Series, Sequence[Measurement]] = {}
        self._bars: dict[Series, pg.PlotDataItem] = {}
        self._chance = pg.InfiniteLine()
        self._plot.vb.addItem(self._chance, ignoreBounds=True)
        self._plot.invertY(True)
        self._plot.showGrid(x=True, y=False, alpha=0.15)
        self._restyle()

    def show_values(
        self,
        groups: Sequence[str],
        values: Mapping[Series, Sequence[Measurement]],
        measure: str,
        highest: float | None,
        chance: float | None,
    ) -> None:
        if list(values) != list(self._items):
            self._plot.clear()
            self._bars = {series: self._plot.plot(connect="pairs") for series in values}
            self._items = {series: self._plot.plot(pen=None) for series in values}
        self.groups, self.values = groups, values
        self._chance.setVisible(chance is not None)
        self._chance.setValue(chance or 0)
        ends = [end for own in values.values() for each in own for end in each if math.isfinite(end)]
        self.set_x_range(0, highest or max(ends, default=1.0))
        self.set_y_range(-0.4, len(groups) - 0.6)
        self.set_labels(f"{measure}, with its 95% interval" + "; chance is dashed" * (chance is not None))

    def _drawn_table(self) -> Table:
        return ("Model", "Group", self._labels["bottom"].partition(",")[0], "95% from", "95% to"), [
            (series.title, group, *each)
            for series, own in self.values.items()
            for group, each in zip(self.groups, own, strict=True)
        ]

    def _restyle(self) -> None:
        super()._restyle()
        names = [shortened(self, name, 220) for name in self.groups]
        self.set_ticks("left", dict(enumerate(names)))
        widest = max(map(self.fontMetrics().horizontalAdvance, names), default=0)
        self._plot.getAxis("left").setWidth(widest * 12 // 14 + theme().px(34))
        self._chance.setPen(pg.mkPen(theme().colours.muted, style=Qt.PenStyle.DashLine))

    def _draw(self, series: Series) -> None:
        count, px = len(self.values), theme().px
        shift = (list(self.values).index(series) - (count - 1) / 2) * min(0.25, 0.75 / count)
        known = {
            place + shift: each for place, each in enumerate(self.values[series]) if math.isfinite(each.value)
        }
        ends = [(end, place) for place, each in known.items() for end in each[1:] if math.isfinite(end)]
        self._bars[series].setData(
            [x for x, _ in ends], [y for _, y in ends], pen=pg.mkPen(series.ink(), width=px(2))
        )
        self._items[series].setData(
            [each.value for each in known.values()],
            list(known),
            symbol=series.symbol,
            symbolSize=px(11 if count * len(self.groups) < 20 else 7),
            symbolBrush=series.ink(),
            symbolPen=None,
        )
