"""What every plot has: labelled axes, a legend, and the theme's colours."""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QApplication, QGraphicsWidget, QSizePolicy, QWidget

from app.widgets.controls import column, described
from app.widgets.table_view import Table
from app.widgets.theme import theme

_SYMBOLS = ("o", "s", "t", "d", "t1", "star", "+", "x", "p")  # colour is not all that tells series apart


@dataclass(frozen=True)
class Series:
    name: str
    colour: int  # in the theme's series
    symbols: bool = False
    faint: bool = False
    dashed: bool = False  # for a line to compare with
    about: str = ""  # its name in a table, if the legend's says too little

    @property
    def title(self) -> str:
        return self.about or self.name

    @property
    def symbol(self) -> str:
        return _SYMBOLS[self.colour % len(_SYMBOLS)]

    def ink(self) -> QColor:
        series = theme().colours.series
        colour = QColor(series[self.colour % len(series)])
        colour.setAlphaF(0.35 if self.faint else 1.0)
        return colour


class _WholeNumberAxis(pg.AxisItem):  # type: ignore[misc]
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        levels = [
            level for level in super().tickSpacing(low, high, size) if level[0] >= 1 and level[0] % 1 == 0
        ]
        return levels or [(1.0, 0.0)]


class _Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    overlay: Callable[[QPainter], None] | None = None

    def drawForeground(self, painter: QPainter, _area: QRectF) -> None:
        if self.overlay:
            self.overlay(painter)


class Plot(QWidget):
    least_in_figure = 185  # its height, without the legend

    def __init__(self, x_label: str, y_label: str, *, whole_x: bool) -> None:
        super().__init__()
        described(self, f"Plot of {y_label} against {x_label}")
        self._labels = {"bottom": x_label, "left": y_label}
        self._view = _Canvas()
        self._view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._view.ci.setContentsMargins(0, 4, 10, 0)
        self._view.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)  # so that the window's opens
        self._view.ci.setSpacing(4)
        self._legend = pg.LegendItem(horSpacing=6, colCount=9)
        self._legend.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._legend.layout.setContentsMargins(0, 0, 0, 0)
        self._view.addItem(self._legend, 0, 0)
        self._view.ci.layout.setAlignment(self._legend, Qt.AlignmentFlag.AlignRight)
        axes = {"bottom": _WholeNumberAxis("bottom")} if whole_x else {}
        self._plot = self._view.addPlot(1, 0, axisItems=axes, enableMenu=False)
        self._plot.showGrid(x=False, y=True, alpha=0.15)
        self._plot.setMouseEnabled(x=False, y=False)
        self._plot.hideButtons()
        for side in self._labels:
            self._plot.getAxis(side).enableAutoSIPrefix(False)  # on a labelled axis, this call would scale it
        self._items: dict[Series, Any] = {}
        self._table: Table | None = None
        self.setLayout(column(self._view))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        theme().changed.connect(self._restyle)

    def _draw(self, series: Series) -> None:
        raise NotImplementedError

    def _drawn_table(self) -> Table:
        raise NotImplementedError

    def as_table(self) -> Table:
        """The numbers that are drawn, whether or not they are in sight."""
        return self._table or self._drawn_table()

    def set_table(self, names: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
        """For a plot whose points alone would not say what they are."""
        self._table = names, rows

    @property
    def series(self) -> list[Series]:
        return list(self._items)

    def paint(self, painter: QPainter) -> None:
        """Paint the plot for export, where symbols are drawn as shapes and not copied from small pictures."""
        for each in self._view.scene().items() * 3:  # after a resize, each level of layout wakes the next
            if isinstance(each, QGraphicsWidget):
                QApplication.sendPostedEvents(each, QEvent.Type.LayoutRequest)
        items = [each for each in self._view.scene().items() if isinstance(each, pg.GraphicsItem)]
        for each in items:
            each.setExportMode(True, {"antialias": True})
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        whole = QRectF(self._view.viewport().rect())
        self._view.scene().prepareForPaint()
        self._view.scene().render(painter, whole, whole)
        self._view.drawForeground(painter, whole)
        for each in items:
            each.setExportMode(False)

    def sizeHint(self) -> QSize:
        return QSize(theme().px(300), theme().px(200))

    def minimumSizeHint(self) -> QSize:
        return QSize(theme().px(220), theme().px(130))

    def _text_width(self, text: str) -> int:
        font = QFont(self.font())
        font.setPixelSize(theme().px(12))
        return QFontMetrics(font).horizontalAdvance(text)

    def width_in_figure(self) -> int:
        """At least its axis's label."""
        label = self._text_width(self._labels["bottom"]) + theme().px(24)
        return max(theme().px(275), label + round(self._plot.getAxis("left").width()))

    def height_in_figure(self, width: int) -> int:
        legend_rows = math.ceil(len(self._in_legend) / self._legend_columns(width))
        axes = max(theme().px(self.least_in_figure), self._text_width(self._labels["left"]) + theme().px(50))
        return axes + theme().px(24) * legend_rows

    def set_labels(self, x_label: str, y_label: str | None = None) -> None:
        self._labels = {"bottom": x_label, "left": y_label or self._labels["left"]}
        self.setAccessibleName(f"Plot of {self._labels['left']} against {x_label}")
        self._restyle()

    def set_x_range(self, low: float, high: float) -> None:
        self._plot.setXRange(low, high, padding=0.03)

    def set_y_range(self, low: float, high: float) -> None:
        self._plot.setYRange(low, high, padding=0.06)

    def set_ticks(self, side: str, ticks: Mapping[float, str] | None) -> None:
        """For an axis, "bottom" or "left", whose places are not the values shown."""
        self._plot.getAxis(side).setTicks(None if ticks is None else [list(ticks.items())])

    def resizeEvent(self, event: Any) -> None:
        if self._legend_columns(self.width()) != self._legend.columnCount:
            self._restyle()
            self._view.resizeEvent(None)  # the wider legend kept the scene from shrinking

    def _legend_columns(self, width: int) -> int:
        names = [self._text_width(series.name) + theme().px(44) for series in self._in_legend]
        return max(1, width // max(names, default=1)) if sum(names) > width else 9

    def _restyle(self) -> None:
        colours, font = theme().colours, QFont(self.font())
        font.setPixelSize(theme().px(12))
        size = f"{theme().px(12)}px"
        self._view.setBackground(colours.panel)
        for side, text in self._labels.items():
            axis = self._plot.getAxis(side)
            axis.setPen(colours.muted)
            axis.setTextPen(colours.muted)
            axis.setStyle(tickFont=font, maxTickLevel=1, maxTextLevel=1)
            axis.setLabel(html.escape(text), color=colours.muted, **{"font-size": size})
        self._plot.getAxis("left").setWidth(theme().px(54))
        self._plot.getAxis("bottom").setHeight(theme().px(38))
        for series in self._items:
            self._draw(series)
        self._fill_legend()

    @property
    def _in_legend(self) -> list[Series]:
        return [series for series in self._items if series.name]

    def _fill_legend(self) -> None:
        self._legend.clear()
        self._legend.setColumnCount(self._legend_columns(self.width()))
        self._legend.setLabelTextColor(theme().colours.text)
        self._legend.setLabelTextSize(f"{theme().px(12)}px")
        for series in self._in_legend:
            self._legend.addItem(self._items[series], html.escape(series.name))
