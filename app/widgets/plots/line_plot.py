"""Lines, with an optional upright marker."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from app.widgets.plots.plot import Plot, Series
from app.widgets.table_view import Table
from app.widgets.theme import theme

_DASHES = (Qt.PenStyle.DashLine, Qt.PenStyle.DotLine, Qt.PenStyle.DashDotLine)
_MOST_SYMBOLS = 150
_WIDE_PEN_POINTS = 1200  # in all; wide antialiased pens are slow


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number


class LinePlot(Plot):
    def __init__(self, x_label: str, y_label: str, y_range: tuple[float, float] | None = None) -> None:
        """With no `y_range`, the plot reaches from zero to its highest point."""
        super().__init__(x_label, y_label, whole_x=True)
        self._y_range = y_range
        self.windows: Mapping[Series, int] = {}  # of the smoothed lines, for the table to say
        self._points: dict[Series, tuple[Sequence[float], Sequence[float]]] = {}
        self._value_at: dict[str, Callable[[float], float]] = {"bottom": float, "left": float}
        self._marker = pg.InfiniteLine()
        self._marker.hide()
        self._plot.vb.addItem(self._marker, ignoreBounds=True)
        self.set_x_range(0, 10)
        self.set_y_range(*(y_range or (0, 1)))
        self._restyle()

    def set_decades(self, side: str, labels: Sequence[str], *, falling: bool = False) -> None:
        """For an axis whose places are logarithms, or their negatives. The labels are of 1, 10, 100…"""
        sign = -1 if falling else 1
        self.set_ticks(side, {sign * power: text for power, text in enumerate(labels)})
        self._value_at[side] = lambda place: round(10.0 ** (sign * place), 6)

    def _drawn_table(self) -> Table:
        across, up = self._value_at["bottom"], self._value_at["left"]
        smoothed = any(window > 1 for window in self.windows.values())
        return ("Line", self._labels["bottom"], self._labels["left"], *["Mean of the last"] * smoothed), [
            (series.title, _plain(across(x)), _plain(up(y)), *[self.windows.get(series, 1)] * smoothed)
            for series, points in self._points.items()
            for x, y in zip(*points, strict=True)
        ]

    def set_series(self, series: Sequence[Series]) -> None:
        """Start afresh with these lines, all empty."""
        self._plot.clear()
        self._items = {each: self._plot.plot(connect="finite") for each in series}
        self._points = dict.fromkeys(series, ((), ()))
        self._restyle()

    def show_lines(self, lines: Mapping[Series, tuple[Sequence[float], Sequence[float]]]) -> None:
        if list(lines) != list(self._items):
            self.set_series(list(lines))
        for series, points in lines.items():
            self._points[series] = points
            self._draw(series)
        self._fit()

    def points(self, series: Series) -> tuple[Sequence[float], Sequence[float]]:
        return self._points[series]

    def set_points(self, series: Series, x: Sequence[float], y: Sequence[float]) -> None:
        """A value that is not finite leaves a gap."""
        self._points[series] = x, y
        self._draw(series)
        self._fit()

    def _fit(self) -> None:
        if self._y_range is None:
            tops = [curve.dataBounds(1)[1] for curve in self._items.values()]
            self.set_y_range(0, max((each for each in tops if each and math.isfinite(each)), default=1.0))

    def mark_x(self, x: float | None) -> None:
        self._marker.setVisible(x is not None)
        self._marker.setValue(x or 0)

    def _restyle(self) -> None:
        self._marker.setPen(pg.mkPen(theme().colours.muted, style=Qt.PenStyle.DashLine))
        super()._restyle()

    def _draw(self, series: Series) -> None:
        x, y = (np.asarray(values, dtype=float) for values in self._points[series])
        fine = len(x) * len(self._items) <= _WIDE_PEN_POINTS
        is_marked = series.symbols and fine and len(x) <= _MOST_SYMBOLS and np.isfinite(y).any()
        self._items[series].setDownsampling(1, auto=not fine, method="peak")
        dashes = _DASHES[series.colour % len(_DASHES)] if series.dashed else Qt.PenStyle.SolidLine
        self._items[series].setData(
            x,
            y,
            pen=pg.mkPen(series.ink(), width=theme().px(2) if fine and not series.faint else 1, style=dashes),
            antialias=fine,
            symbol=series.symbol if is_marked else None,
            symbolSize=theme().px(7),
            symbolBrush=series.ink(),
            symbolPen=None,
        )
