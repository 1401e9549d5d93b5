"""Several arms under several conditions: each mean, with the single values around it."""

import textwrap
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import pyqtgraph as pg

from app.widgets.plots.plot import Plot, Series
from app.widgets.table_view import Table
from app.widgets.theme import theme

_WIDTH = 0.5  # of a condition's room, which its arms share


class SpreadPlot(Plot):
    least_in_figure = 215

    def __init__(self, x_label: str, y_label: str) -> None:
        super().__init__(x_label, y_label, whole_x=False)
        self.values: Mapping[Series, Sequence[Mapping[int, float]]] = {}
        self._conditions: Sequence[str] = ()
        self._joined = False
        self._restyle()

    def show_values(
        self,
        conditions: Sequence[str],
        values: Mapping[Series, Sequence[Mapping[int, float]]],
        *,
        joined: bool,
    ) -> None:
        """Each arm's values by seed under each condition. `joined` suits conditions that have an order."""
        self.values, self._conditions, self._joined = values, conditions, joined
        self.set_x_range(-0.5, len(conditions) - 0.5)
        everything = [value for own in values.values() for cell in own for value in cell.values()] or [0.0]
        self.set_y_range(min(everything) - 1, max(everything) + 1)
        self._restyle()

    def _drawn_table(self) -> Table:
        return ("Arm", self._labels["bottom"], "Seed", self._labels["left"]), [
            (series.title, condition, seed, value)
            for series, cells in self.values.items()
            for condition, cell in zip(self._conditions, cells, strict=True)
            for seed, value in cell.items()
        ]

    def _restyle(self) -> None:
        self._plot.clear()
        self._items = {series: self._plot.plot() for series in self.values}
        super()._restyle()
        self._name_conditions()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._name_conditions()

    def _name_conditions(self) -> None:
        """Each name wraps within its own share of the axis."""
        room = (self.width() - theme().px(70)) // max(1, len(self._conditions))
        letters = max(4, room // self._text_width("n"))
        names = [textwrap.fill(each, letters, max_lines=3, placeholder="…") for each in self._conditions]
        self.set_ticks("bottom", dict(enumerate(names)))
        breaks = max((each.count("\n") for each in names), default=0)
        self._plot.getAxis("bottom").setHeight(theme().px(38 + 15 * breaks))

    def _draw(self, series: Series) -> None:
        px, ink, arms = theme().px, series.ink(), list(self.values)
        shift = (_WIDTH / 2 if self._joined else _WIDTH) * ((arms.index(series) + 0.5) / len(arms) - 0.5)
        cells = {place + shift: list(cell.values()) for place, cell in enumerate(self.values[series]) if cell}
        for x, cell in cells.items():
            self._plot.plot(
                [x] * len(cell),
                sorted(cell),
                pen=pg.mkPen(ink),
                symbol="o",
                symbolSize=px(5),
                symbolBrush=ink,
                symbolPen=None,
            )
        self._items[series].setZValue(1)
        self._items[series].setData(
            list(cells),
            list(map(fmean, cells.values())),
            pen=pg.mkPen(ink, width=px(2)) if self._joined else None,
            symbol=series.symbol,
            symbolSize=px(14),
            symbolBrush=ink,
            symbolPen=pg.mkPen(theme().colours.panel),
            antialias=True,
        )
