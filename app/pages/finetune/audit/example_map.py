"""The examples as points, where a region can be selected."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QMouseEvent, QPainter, QPen

from app.widgets.controls import shortened
from app.widgets.painted_view import ARROWS
from app.widgets.plots.plot import Plot, Series
from app.widgets.table_view import Table
from app.widgets.theme import theme

_LEGEND_CLASSES, _MOST_NAMED = 8, 100
_GOLDEN = 0.618034  # each next hue is far from the last few
_MOST_DRAWN = 6000  # a region still selects every example in it


class ExampleMap(Plot):
    selected = Signal(object)  # the places of the examples in the region

    def __init__(self) -> None:
        super().__init__("t-SNE, first axis", "t-SNE, second axis", whole_x=False)
        self.points: NDArray[np.floating] = np.zeros((0, 2))
        self._labels_of: Sequence[str] = ()
        self._members: dict[Series, NDArray[np.int64]] = {}
        self._hues: dict[str, float] = {}
        self._names: list[tuple[str, NDArray[np.floating]]] = []  # each at a point in the middle of its class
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
        """A legend names a few classes. Many get a hue each, and their names are written on the map."""
        counts = Counter(self._labels_of[at] for at in places)
        drawn = np.random.default_rng(0).permutation(self._placed())[:_MOST_DRAWN]
        labels, every = np.array(self._labels_of)[drawn], sorted(set(self._labels_of))
        self._hues, self._names = {}, []
        if len(every) <= _LEGEND_CLASSES:
            width = max(110, self.width() // 3)
            self._members = {
                Series(shortened(self, name, width) or "none", number): drawn[labels == name]
                for number, name in enumerate(every)
            }
        else:
            self._members = {Series("", 0): drawn}
            self._hues = {name: _GOLDEN * number % 1 for number, name in enumerate(every)}
            for name, _ in counts.most_common(_MOST_NAMED):
                own = self.points[[at for at in places if self._labels_of[at] == name]]
                self._names.append((name, own[np.square(own - np.median(own, 0)).sum(1).argmin()]))
        self._plot.clear()
        self._items = {series: self._plot.plot() for series in self._members}
        self._restyle()

    def _draw(self, series: Series) -> None:
        members = self._members[series]
        x, y = self.points[members].T
        size = theme().px(8 if len(self.points) < 1000 and not self._hues else 6)
        brushes = {name: pg.mkBrush(QColor.fromHsvF(hue, 0.65, 0.85)) for name, hue in self._hues.items()}
        brush = [brushes[self._labels_of[at]] for at in members] if brushes else series.ink()
        self._items[series].setData(
            x, y, pen=None, symbol=series.symbol, symbolSize=size, symbolBrush=brush, symbolPen=None
        )

    def _paint_names(self, painter: QPainter) -> None:
        """As many as fit, from the commonest class in the region on."""
        font, frame, taken = QFont(self.font()), self._plot.vb.sceneBoundingRect(), list[QRectF]()
        font.setPixelSize(theme().px(11))
        painter.setFont(font)
        ground = QColor(theme().colours.panel)
        ground.setAlphaF(0.7)
        for name, point in self._names:
            text = shortened(self, name, 300) or "none"
            box = QRectF(QPointF(), painter.fontMetrics().size(0, text).toSizeF())
            box.moveCenter(self.place_of(*point))
            if frame.contains(box) and not any(box.adjusted(-8, -8, 8, 8).intersects(each) for each in taken):
                taken.append(box)
                painter.fillRect(box, ground)
                painter.setPen(QColor(theme().colours.text))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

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
        self._paint_names(painter)
        if self._region:
            corners = (self._region.topLeft(), self._region.bottomRight())
            painter.setPen(QPen(QColor(theme().colours.text), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(pg.mkBrush(None))
            painter.drawRect(QRectF(*map(self._plot.vb.mapViewToScene, corners)))
