"""An experiment's arms as rows of stages, each with its time and how far it has come."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPen

from app.widgets.painted_view import CENTRED, TO_LEFT, PaintedView, draw_elided
from app.widgets.theme import theme
from core.experiments.plans.parts import Route

_WRAPPED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap


@dataclass(frozen=True)
class StepState:
    note: str
    done: float  # a share of its runs
    is_running: bool


class Diagram(PaintedView):
    def __init__(self) -> None:
        super().__init__("The plan of the experiment")
        self.routes: Sequence[Route] = ()
        self.states: Mapping[tuple[str, ...], StepState] = {}
        self._colours: Sequence[int] = ()
        self._pitch, self._size = 1, 14

    def show_plan(
        self, routes: Sequence[Route], arms: Sequence[str], states: Mapping[tuple[str, ...], StepState]
    ) -> None:
        self.routes, self.states, self._colours = routes, states, [arms.index(each.arm) for each in routes]
        self.setAccessibleDescription(
            " ".join(f"{each.arm}: {', then '.join(step.caption for step in each.steps)}." for each in routes)
        )
        self.refresh()

    def lay_out(self) -> QSize:
        px, room = theme().px, self.viewport().size()
        self._pitch = max(px(84), room.height() // max(1, len(self.routes)))
        self._size = round(max(px(13), min(px(22), room.width() / 56, self._pitch / 7)))
        return QSize(0, self._pitch * len(self.routes))

    def width_in_figure(self) -> int:
        return theme().px(115) * max((len(each.steps) for each in self.routes), default=1)

    def height_in_figure(self) -> int:
        return theme().px(110) * len(self.routes)

    def _boxes(self, row: int) -> list[QRect]:
        """The start is in the first column and the test in the last; the stages end next to the test."""
        columns = max(len(each.steps) for each in self.routes)
        steps = self.routes[row].steps
        gap = 2 * self._size
        width, title = (self.viewport().width() - 2 - gap * (columns - 1)) // columns, round(1.7 * self._size)
        height = min(self._pitch - title - self._size // 2, 9 * self._size)
        top = row * self._pitch + title + (self._pitch - title - height) // 2 - self.scrolled.y()
        places = [0, *range(columns - len(steps) + 1, columns)]
        return [QRect(1 + place * (width + gap), top, width, height) for place in places]

    def paint(self, painter: QPainter) -> None:
        colours = theme().colours
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for row, route in enumerate(self.routes):
            boxes, ink = self._boxes(row), QColor(colours.series[self._colours[row] % len(colours.series)])
            painter.setFont(self.type_of(self._size, bold=True))
            painter.setPen(QColor(colours.text))
            line = painter.fontMetrics().height()
            title = QRect(2, boxes[0].top() - line - 3, self.viewport().width(), line)
            draw_elided(painter, title, TO_LEFT, route.arm + " (the control)" * route.is_control)
            for step, box, following in zip(route.steps, boxes, [*boxes[1:], None], strict=True):
                self._paint_box(painter, box, step.caption, self.states.get(step.stages), ink)
                if following:
                    self._paint_arrow(painter, box.right() + 3, following.left() - 3, box.center().y())

    def _paint_box(
        self, painter: QPainter, box: QRect, caption: str, state: StepState | None, ink: QColor
    ) -> None:
        colours = theme().colours
        painter.setBrush(
            QColor(
                colours.accent_soft
                if state and state.is_running
                else colours.panel
                if state
                else colours.raised
            )
        )
        painter.setPen(QPen(ink, 2) if state else QPen(QColor(colours.border)))
        painter.drawRoundedRect(QRectF(box), 8, 8)
        inner = box.adjusted(6, 3, -6, -3)
        if state:
            painter.fillRect(QRectF(inner.left(), inner.bottom() - 3, inner.width() * state.done, 3), ink)
            painter.setFont(self.type_of(max(theme().px(11), 0.8 * self._size)))
            painter.setPen(QColor(colours.muted))
            line = painter.fontMetrics().height()
            draw_elided(
                painter,
                QRect(inner.left(), inner.bottom() - 4 - line, inner.width(), line),
                CENTRED,
                state.note,
            )
            inner.setBottom(inner.bottom() - 4 - line)
        for size in range(self._size, theme().px(9), -1):
            painter.setFont(self.type_of(size))
            if inner.contains(QFontMetrics(painter.font()).boundingRect(inner, _WRAPPED, caption)):
                break
        painter.setPen(QColor(colours.text))
        painter.drawText(inner, _WRAPPED, caption)

    def _paint_arrow(self, painter: QPainter, start: int, end: int, height: int) -> None:
        tip, barb = QPointF(end, height), self._size / 3
        painter.setPen(QPen(QColor(theme().colours.muted), 1.5))
        for tail in (QPointF(start, height), tip + QPointF(-barb, -barb), tip + QPointF(-barb, barb)):
            painter.drawLine(tail, tip)

    def tip_at(self, point: QPoint) -> str:
        pairs = (
            pair
            for row, route in enumerate(self.routes)
            for pair in zip(route.steps, self._boxes(row), strict=True)
        )
        return next((step.caption for step, box in pairs if box.contains(point)), "")
