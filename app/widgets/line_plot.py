"""A themed line plot with labelled axes and a legend."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QFont
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.widgets.controls import column, described
from app.widgets.theme import theme

SYMBOLS = ("o", "s", "t", "d", "t1", "star", "+", "x")  # so that colour is not all that tells lines apart
_MOST_SYMBOLS = 150
_WIDE_PEN_POINTS = 2000  # wide antialiased pens are slow


@dataclass(frozen=True)
class Series:
    name: str
    colour: int  # in the theme's series
    symbols: bool = False
    faint: bool = False


class _WholeNumberAxis(pg.AxisItem):  # type: ignore[misc]
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        levels = [
            level for level in super().tickSpacing(low, high, size) if level[0] >= 1 and level[0] % 1 == 0
        ]
        return levels or [(1.0, 0.0)]


class LinePlot(QWidget):
    def __init__(self, x_label: str, y_label: str, y_range: tuple[float, float] | None = None) -> None:
        super().__init__()
        described(self, f"Plot of {y_label} against {x_label}")
        self._labels = {"bottom": x_label, "left": y_label}
        self._y_range = y_range
        self._view = pg.GraphicsLayoutWidget()
        self._view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._view.ci.setContentsMargins(0, 0, 6, 0)
        self._view.ci.setSpacing(0)
        self._legend = pg.LegendItem(horSpacing=6, colCount=8)
        self._legend.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._legend.layout.setContentsMargins(0, 0, 0, 0)
        self._view.addItem(self._legend, 0, 0)
        self._view.ci.layout.setAlignment(self._legend, Qt.AlignmentFlag.AlignRight)
        self._plot = self._view.addPlot(
            1, 0, axisItems={"bottom": _WholeNumberAxis("bottom")}, enableMenu=False
        )
        self._plot.showGrid(x=False, y=True, alpha=0.15)
        self._plot.setMouseEnabled(x=False, y=False)
        self._plot.hideButtons()
        self._curves: dict[Series, Any] = {}
        self._points: dict[Series, tuple[Sequence[float], Sequence[float]]] = {}
        self.setLayout(column(self._view))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.set_x_range(0, 10)
        self._plot.setYRange(*(y_range or (0, 1)))
        theme().changed.connect(self._restyle)
        self._restyle()

    def sizeHint(self) -> QSize:
        return QSize(theme().px(300), theme().px(200))

    def minimumSizeHint(self) -> QSize:
        return QSize(theme().px(220), theme().px(150))

    def set_x_range(self, low: float, high: float) -> None:
        self._plot.setXRange(low, high, padding=0.02)

    def set_series(self, series: Sequence[Series]) -> None:
        """Start afresh with these lines, all empty."""
        self._plot.clear()
        self._curves = {each: self._plot.plot(connect="finite") for each in series}
        self._points = dict.fromkeys(series, ((), ()))
        for curve in self._curves.values():
            curve.setDownsampling(auto=True, method="peak")
        self._restyle()

    def points(self, series: Series) -> tuple[Sequence[float], Sequence[float]]:
        return self._points[series]

    def set_points(self, series: Series, x: Sequence[float], y: Sequence[float]) -> None:
        """A value that is not finite leaves a gap."""
        self._points[series] = x, y
        self._draw(series)
        if self._y_range is None:
            tops = [curve.dataBounds(1)[1] for curve in self._curves.values()]
            top = max((each for each in tops if each and math.isfinite(each)), default=1.0)
            self._plot.setYRange(0, top, padding=0.04)

    def _draw(self, series: Series) -> None:
        x, y = (np.asarray(values, dtype=float) for values in self._points[series])
        colour = QColor(theme().colours.series[series.colour % len(SYMBOLS)])
        colour.setAlphaF(0.35 if series.faint else 1.0)
        fine = len(x) <= _WIDE_PEN_POINTS
        self._curves[series].setData(
            x,
            y,
            pen=pg.mkPen(colour, width=theme().px(2) if fine and not series.faint else 1),
            antialias=fine,
            symbol=SYMBOLS[series.colour % len(SYMBOLS)]
            if series.symbols and len(x) <= _MOST_SYMBOLS
            else None,
            symbolSize=theme().px(7),
            symbolBrush=colour,
            symbolPen=None,
        )

    def _restyle(self) -> None:
        colours, font = theme().colours, QFont(self.font())
        font.setPixelSize(theme().px(12))
        size = f"{theme().px(12)}px"
        self._view.setBackground(colours.panel)
        for side, text in self._labels.items():
            axis = self._plot.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setPen(colours.muted)
            axis.setTextPen(colours.muted)
            axis.setStyle(tickFont=font, maxTickLevel=1, maxTextLevel=1)
            axis.setLabel(html.escape(text), color=colours.muted, **{"font-size": size})
        self._plot.getAxis("left").setWidth(theme().px(50))
        self._plot.getAxis("bottom").setHeight(theme().px(38))
        self._legend.clear()
        self._legend.setLabelTextColor(colours.text)
        self._legend.setLabelTextSize(size)
        for series, curve in self._curves.items():
            self._draw(series)
            self._legend.addItem(curve, html.escape(series.name))
