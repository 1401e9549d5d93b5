"""The examples as points, where a region can be selected."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen

from app.widgets.controls import shortened
from app.widgets.painted_view import ARROWS
from app.widgets.plots.plot import Plot, Series
from app.widgets.table_view import Table
from app.widgets.theme import theme

_NAMED_CLASSES = 7
_MOST_DRAWN = 6000  # a region still selects every example in it


class ExampleMap(Plot):
    selected = Signal(object)  # the places of the examples in the region

    def __init__(self) -> None:
        super().__init__("t-SNE, first axis", "t-SNE, second axis", whole_x=False)
        self.points: NDArray[np.floating] = np.zeros((0, 2))
        self._labels_of: Sequence[str] = ()
        self._members: dict[Series, NDArray[np.int64]] = {}
        self._region: QRectF | None = None  # in the map's own units
        self._pressed: QPointF | None = None
        self.canvas = self._view.viewport()
        self.canvas.installEventFilter(self)
        self.canvas.setCursor(Qt.CursorShape.CrossCursor)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._plot.showGrid(x=False, y=False)
        self._view.overlay = self._paint_region
        self._restyle()

    def show_points(self, points: NDArray[np.floating], labels: Sequence[str]) -> None:
        self.points, self._labels_of, self._region = points, labels, None
        self.set_x_range(float(np.nanmin(points[:, 0])), float(np.nanmax(points[:, 0])))
        self.set_y_range(float(np.nanmin(points[:, 1])), float(np.nanmax(points[:, 1])))
        self._colour(self._placed())

    def _placed(self) -> NDArray[np.int64]:
        """A text that the model cannot read has no point."""
        return np.flatnonzero(~np.isnan(self.points[:, 0]))

    def _colour(self, places: NDArray[np.int64]) -> None:
        """Many colours cannot be told apart, so only the commonest labels at these places have one."""
        named = [
            name for name, _ in Counter(self._labels_of[at] for at in places).most_common(_NAMED_CLASSES)
        ]
        number_of = {name: number for number, name in enumerate(named)}
        numbers = np.array([number_of.get(label, -1) for label in self._labels_of])
        drawn = np.random.default_rng(0).permutation(self._placed())[:_MOST_DRAWN]
        others = drawn[numbers[drawn] < 0]
        self._members = {Series("others", 8, faint=True): others} if len(others) else {}
        for number, name in enumerate(named):
            self._members[Series(shortened(self, name, max(110, self.width() // 3)) or "none", number)] = (
                drawn[numbers[drawn] == number]
            )
        self._plot.clear()
        self._items = {series: self._plot.plot() for series in self._members}
        self._restyle()

    def _draw(self, series: Series) -> None:
        x, y = self.points[self._members[series]].T
        size = theme().px(4 if series.faint else 8 if len(self.points) < 1000 else 6)
        self._items[series].setData(
            x, y, pen=None, symbol=series.symbol, symbolSize=size, symbolBrush=series.ink(), symbolPen=None
        )

    def _drawn_table(self) -> Table:
        rows = [(at + 1, self._labels_of[at], *self.points[at].tolist()) for at in self._placed().tolist()]
        return ("Example", "Label", "x", "y"), rows

    def place_of(self, x: float, y: float) -> QPointF:
        """In the pixels of `canvas`."""
        at: QPointF = self._plot.vb.mapViewToScene(QPointF(x, y))
        return at

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent):
            return False
        if event.type() == QEvent.Type.MouseButtonPress and event.button() == Qt.MouseButton.LeftButton:
            self._pressed = event.position()
        if self._pressed is None:
            return False
        box = QRectF(self._pressed, event.position()).normalized()
        if event.type() == QEvent.Type.MouseButtonRelease:
            reach = theme().px(10) * (box.width() + box.height() < 6)  # a click takes what is near it
            self._pressed = None
            self._select(self._in_map(box.adjusted(-reach, -reach, reach, reach)))
        else:
            self._region = self._in_map(box)
            self.canvas.update()
        return True

    def _in_map(self, box: QRectF) -> QRectF:
        return QRectF(*map(self._plot.vb.mapSceneToView, (box.topLeft(), box.bottomRight()))).normalized()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrows move the region, or start one in the middle."""
        if event.key() not in ARROWS:
            super().keyPressEvent(event)
            return
        whole, (down, right) = self._plot.vb.viewRect(), ARROWS[event.key()]
        region = self._region or QRectF(whole.center(), whole.size() / 8)
        self._select(region.translated(right * region.width() / 2, -down * region.height() / 2))

    def _select(self, region: QRectF) -> None:
        self._region, (x, y) = region, self.points.T
        inside = (region.left() <= x) & (x <= region.right()) & (region.top() <= y) & (y <= region.bottom())
        places = np.flatnonzero(inside)
        self._colour(places if len(places) else self._placed())
        self.canvas.update()
        self.selected.emit(places.tolist())

    def _paint_region(self, painter: QPainter) -> None:
        if self._region:
            corners = (self._region.topLeft(), self._region.bottomRight())
            painter.setPen(QPen(QColor(theme().colours.text), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(pg.mkBrush(None))
            painter.drawRect(QRectF(*map(self._plot.vb.mapViewToScene, corners)))
