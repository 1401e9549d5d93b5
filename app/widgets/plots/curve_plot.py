"""A line plot to explore: the wheel zooms, a drag pans, and pointing reads the lines out."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter

from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.table_view import Table
from app.widgets.theme import theme


class CurvePlot(LinePlot):
    def __init__(self, y_label: str) -> None:
        super().__init__("Step", y_label)
        self.zoomed, self.from_zero = False, True
        self.readout: list[str] = []
        self._log, self._last_step = False, 100.0
        self._plot.setMouseEnabled(x=True, y=True)
        self._plot.vb.sigRangeChangedManually.connect(self._on_zoom)
        self._view.scene().sigMouseMoved.connect(self._on_move)
        self._view.overlay = self._paint_readout
        self._view.setViewportUpdateMode(self._view.ViewportUpdateMode.FullViewportUpdate)

    def set_y_label(self, text: str) -> None:
        if text != self._labels["left"]:
            self.set_labels(self._labels["bottom"], text)

    def set_log(self, log: bool) -> None:
        self._log = log
        self._plot.setLogMode(y=log)
        self.show_all()

    def set_last_step(self, step: float) -> None:
        self._last_step = step
        self._fit()

    def set_series(self, series: Sequence[Series]) -> None:
        super().set_series(series)
        self._plot.setLogMode(y=self._log)

    def show_all(self) -> None:
        self.zoomed = False
        self._fit()

    def _on_zoom(self) -> None:
        self.zoomed = True

    def _name_smoothing(self) -> None:
        window = max((self.windows.get(each, 1) for each in self._points), default=1)
        if (text := "Step" + f" (smoothed over {window:,})" * (window > 1)) != self._labels["bottom"]:
            self.set_labels(text)

    def _drawn_table(self) -> Table:
        (line, _, *others), rows = super()._drawn_table()
        return (line, "Step", *others), rows

    def _fit(self) -> None:
        self._name_smoothing()
        if self.zoomed:
            return
        values = np.concatenate([[], *(np.asarray(y, dtype=float) for _, y in self._points.values())])
        values = values[np.isfinite(values) & ((values > 0) | (not self._log))]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.1, 1.0)
        self.set_x_range(0, self._last_step)
        if self._log:
            low, high = math.log10(low), math.log10(high)
        elif self.from_zero:
            low, high = min(0, low), max(0, high) or 1
        self.set_y_range(low, high)

    def _on_move(self, place: QPointF) -> None:
        box = self._plot.vb
        self.read_at(box.mapSceneToView(place).x() if box.sceneBoundingRect().contains(place) else None)

    def read_at(self, step: float | None) -> None:
        self.readout = []
        for series, (x, y) in self._points.items():
            if step is not None and len(x) and series.name:
                nearest = int(np.abs(np.asarray(x) - step).argmin())
                where = "" if series.dashed else f", step {x[nearest]:,.0f}"
                self.readout.append(f"{series.name}{where}: {y[nearest]:.4g}")
        self.mark_x(step if self.readout else None)
        self._view.viewport().update()

    def leaveEvent(self, event: object) -> None:
        self.read_at(None)

    def _paint_readout(self, painter: QPainter) -> None:
        if not self.readout:
            return
        font, text, frame = QFont(self.font()), "\n".join(self.readout), self._plot.vb.sceneBoundingRect()
        font.setPixelSize(theme().px(12))
        painter.setFont(font)
        box = QRectF(QPointF(), painter.fontMetrics().size(0, text).toSizeF()).adjusted(-5, -3, 5, 3)
        box.moveTopRight(frame.topRight())
        painter.setPen(QColor(theme().colours.border))
        painter.setBrush(QColor(theme().colours.panel))
        painter.drawRect(box)
        painter.setPen(QColor(theme().colours.text))
        painter.drawText(box.adjusted(5, 3, 0, 0), Qt.AlignmentFlag.AlignLeft, text)
