"""The texts as points, where a region can be selected."""

from collections.abc import Mapping, Sequence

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

_LEGEND_GROUPS, _MOST_NAMED, _HUES = 8, 100, 34
_HUE_STEP = 13  # of those, so that each next hue is far from the last few
_MOST_DRAWN = 6000  # a region still selects every text in it


class ExampleMap(Plot):
    least_in_figure = 300
    selected = Signal(object)  # the places of the texts in the region

    def __init__(self) -> None:
        super().__init__("t-SNE, first axis", "t-SNE, second axis", whole_x=False)
        self.points: NDArray[np.floating] = np.zeros((0, 2))
        self._groups: Sequence[str] = ()  # by their numbers; the first is "", for no group
        self._group_of: NDArray[np.intp] = np.zeros(0, np.intp)
        self.lit: Mapping[str, Sequence[int]] = {}
        self._members: dict[Series, NDArray[np.intp]] = {}
        self._rings: list[Series] = []
        self._names: list[tuple[str, NDArray[np.floating]]] = []  # each at a point in the middle of its group
        self._region: QRectF | None = None  # in the map's own units
        self._pressed: QPointF | None = None
        self.canvas = self._view.viewport()
        self.canvas.installEventFilter(self)
        self.canvas.setCursor(Qt.CursorShape.CrossCursor)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._plot.showGrid(x=False, y=False)
        self._view.overlay = self._paint_region
        self._restyle()

    def show_points(self, points: NDArray[np.floating], groups: Sequence[str]) -> None:
        """A text that the model cannot read has no point, and one in the group "" is grey."""
        if points is not self.points:
            self.points, self._region, self.lit = points, None, {}
            self.set_x_range(float(np.nanmin(points[:, 0])), float(np.nanmax(points[:, 0])))
            self.set_y_range(float(np.nanmin(points[:, 1])), float(np.nanmax(points[:, 1])))
        self._groups = sorted({"", *groups})
        numbers = {name: number for number, name in enumerate(self._groups)}
        self._group_of = np.array([numbers[each] for each in groups], np.intp)
        drawn = self._drawn(np.arange(len(points)))
        own = self._group_of[drawn]
        self._members = {Series("", -1, faint=True): drawn[own == 0]}
        if len(self._groups) > _LEGEND_GROUPS + 1:
            self._members[Series("", 0)] = drawn[own > 0]
        else:
            for number, name in enumerate(self._groups[1:]):
                series = Series(shortened(self, name, 190), number, about=name)
                self._members[series] = drawn[own == number + 1]
        self._plot.clear()
        self._items, self._rings = {series: self._plot.plot() for series in self._members}, []
        self._name(drawn)
        self.light_up(self.lit)
        self._restyle()

    def light_up(self, lit: Mapping[str, Sequence[int]]) -> None:
        """Each list gets a mark of its own, and the other points fade. They are not drawn again."""
        self.lit, before = lit, self._rings
        self._rings = [Series(name, number, symbols=True) for number, name in enumerate(lit)]
        for series in before:
            self._plot.removeItem(self._items.pop(series))
        for item in self._items.values():
            item.setOpacity(0.3 if lit else 1)
        for series in self._rings:
            self._items[series] = self._plot.plot()
            self._draw(series)
        self._fill_legend()

    def _drawn(self, places: NDArray[np.intp]) -> NDArray[np.intp]:
        placed = places[~np.isnan(self.points[places, 0])]
        return np.random.default_rng(0).permutation(placed)[:_MOST_DRAWN]

    def _name(self, places: NDArray[np.intp]) -> None:
        counts, self._names = np.bincount(groups := self._group_of[places], minlength=1), []
        counts[0] = 0
        for number in np.argsort(-counts, kind="stable")[: min(_MOST_NAMED, np.count_nonzero(counts))]:
            own = self.points[places[groups == number]]
            self._names.append(
                (self._groups[number], own[np.square(own - np.median(own, 0)).sum(1).argmin()])
            )

    def _draw(self, series: Series) -> None:
        px, colours, item = theme().px, theme().colours, self._items[series]
        if series in self._rings:
            x, y = self.points[self._drawn(np.array(self.lit[series.name], np.intp))].T
            outline = pg.mkPen(colours.text, width=1)
            size = px(8 if len(x) > 100 else 13 - 3 * series.colour)
            item.setData(
                x,
                y,
                pen=None,
                symbol=series.symbol,
                symbolSize=size,
                symbolBrush=series.ink(),
                symbolPen=outline,
            )
            return
        members, brush, symbol = self._members[series], pg.mkBrush(series.ink()), series.symbol
        if series.faint:
            brush, symbol = pg.mkBrush(f"{colours.muted}70"), "o"
        elif not series.name:
            hues = [pg.mkBrush(QColor.fromHsvF(at / _HUES, 0.65, 0.85)) for at in range(_HUES)]
            brush = [hues[at] for at in self._group_of[members] * _HUE_STEP % _HUES] or brush
        size = px(8 if len(self.points) < 1000 else 5)
        item.setData(
            *self.points[members].T,
            pen=None,
            symbol=symbol,
            symbolSize=size,
            symbolBrush=brush,
            symbolPen=None,
        )

    @property
    def _in_legend(self) -> list[Series]:
        return self._rings or super()._in_legend

    def _paint_names(self, painter: QPainter) -> None:
        """As many as fit, from the commonest group in the region on."""
        font, frame, taken = QFont(self.font()), self._plot.vb.sceneBoundingRect(), list[QRectF]()
        font.setPixelSize(theme().px(11))
        painter.setFont(font)
        ground = QColor(theme().colours.panel)
        ground.setAlphaF(0.7)
        for name, point in self._names:
            text = shortened(self, name, 200)
            box = QRectF(QPointF(), painter.fontMetrics().size(0, text).toSizeF())
            box.moveCenter(self.place_of(*point))
            box.moveLeft(max(frame.left(), min(box.left(), frame.right() - box.width())))
            if not any(box.adjusted(-8, -8, 8, 8).intersects(each) for each in taken):
                taken.append(box)
                painter.fillRect(box, ground)
                painter.setPen(QColor(theme().colours.text))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def _drawn_table(self) -> Table:
        placed = np.flatnonzero(~np.isnan(self.points[:, 0])).tolist()
        rows = [(at + 1, self._groups[self._group_of[at]], *self.points[at].tolist()) for at in placed]
        return ("Example", "Group", "x", "y"), rows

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
        self._name(self._drawn(places if len(places) else np.arange(len(self.points))))
        self.canvas.update()
        self.selected.emit(places.tolist())

    def _paint_region(self, painter: QPainter) -> None:
        self._paint_names(painter)
        if self._region:
            corners = (self._region.topLeft(), self._region.bottomRight())
            painter.setPen(QPen(QColor(theme().colours.text), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(pg.mkBrush(None))
            painter.drawRect(QRectF(*map(self._plot.vb.mapViewToScene, corners)))
