"""A beam search as a tree: steps across, each step's candidates by rank, and greedy's path below."""

import math
from itertools import accumulate

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen, QResizeEvent, QWheelEvent

from app.widgets.painted_view import CENTRED, TO_LEFT, TO_RIGHT, PaintedView
from app.widgets.table_view import Table
from app.widgets.theme import theme
from core.decoding.trace import BeamTree, Node
from core.jobs.wording import percent

_NODE, _GAP = QSize(214, 19), QSize(34, 3)  # at zoom 1
_LEAST_FOR_TEXT = 0.6
_COLUMNS = (
    "Step",
    "Rank",
    "Parent's rank",
    "Token",
    "log p",
    "Summed",
    "Normalised",
    "Fate",
    "Best path",
    "Group",
    "Bank",
)


class TreeCanvas(PaintedView):
    zoom_asked = Signal(int)  # wheel notches

    def __init__(self) -> None:
        super().__init__("Beam tree")
        self.tree: BeamTree | None = None
        self.path: list[int] = []  # the leader's node at each step
        self._shown = self._rows = 0
        self._zoom = self._scale = 1.0
        self._greedy_sums: list[float] = []
        self._ahead: int | None = None
        self._captions: dict[int, list[str]] = {}

    def show_tree(self, tree: BeamTree, steps: int) -> None:
        """The search as it stood after that many steps."""
        if tree is not self.tree:
            self._rows, self._captions = max(map(len, tree.steps)), {}
            self._greedy_sums = list(accumulate(tree.greedy_log_probabilities))
        self.tree, self._shown = tree, steps
        # Nothing that only the later steps decide is shown before them.
        self._ahead = tree.against_greedy()[1] if steps == len(tree.steps) else None
        nodes = tree.steps[steps - 1]
        leading = max(range(len(nodes)), key=lambda index: (nodes[index].fate == "kept", nodes[index].score))
        self.path = tree.path(*tree.leader) if steps == len(tree.steps) else tree.path(steps - 1, leading)
        self.refresh()

    def as_table(self) -> Table:
        """Steps and ranks count from 1. A node continues the one at its parent's rank, a step earlier."""
        if (tree := self.tree) is None:
            return _COLUMNS, ()
        rows: list[tuple[str | float, ...]] = [
            (
                step + 1,
                row + 1,
                node.parent + 1 if step else "",
                node.label,
                node.log_probability,
                node.score,
                node.normalised,
                node.fate,
                "yes" * (self.path[step : step + 1] == [row]),
                "" if node.group is None else node.group + 1,
                "" if node.bank is None else node.bank,
            )
            for step, nodes in enumerate(tree.steps[: self._shown])
            for row, node in enumerate(nodes)
        ]
        greedy = zip(tree.greedy_labels, tree.greedy_log_probabilities, self._greedy_sums, strict=True)
        return _COLUMNS, rows + [
            (step + 1, "greedy", "greedy" if step else "", *own, *[""] * 5)
            for step, own in zip(range(self._shown), greedy, strict=False)
        ]

    def caption(self, step: int, row: int) -> str:
        assert self.tree
        if step not in self._captions:
            self._captions[step] = self.tree.captions(step)
        return self._captions[step][row]

    def set_zoom(self, zoom: float) -> None:
        self._zoom = zoom
        self._keep_place()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._keep_place()

    def _keep_place(self) -> None:
        """The boxes change size, so the same steps are at another scroll position. An end stays in sight."""
        bar, half = self.horizontalScrollBar(), self.viewport().width() / 2
        before, at_end = bar.value(), 0 < bar.value() == bar.maximum()
        middle = (before + bar.pageStep() / 2) / self._scale
        self.refresh()
        bar.setValue(bar.maximum() if at_end else round(middle * self._scale - half) if before else 0)

    def show_step(self, step: int) -> None:
        box = self.node_box(step, 0).toRect()
        self.horizontalScrollBar().setValue(
            self.scrolled.x() + box.center().x() - self.viewport().width() // 2
        )

    def _corner(self) -> QPoint:
        return QPoint(theme().px(52), theme().px(16))

    def lay_out(self) -> QSize:
        pitch, corner = _NODE + _GAP, self._corner()
        height = (self._rows + 1.3) * pitch.height()
        # At zoom 1 the tree is as tall as the view, within reason.
        fitting = (self.height() - corner.y() - theme().px(12)) / height
        self._scale = self._zoom * min(max(fitting, 0.66 * theme().scale), 1.6 * theme().scale)
        steps = len(self.tree.steps) if self.tree else 0
        return QSize(
            corner.x() + round(steps * pitch.width() * self._scale), corner.y() + int(height * self._scale)
        )

    def width_in_figure(self) -> int:
        return theme().px(380)

    def grid(self) -> tuple[QPoint, QSizeF]:
        return self._corner(), (_NODE + _GAP).toSizeF() * self._scale

    def node_box(self, step: int, row: float) -> QRectF:
        pitch, scale = _NODE + _GAP, self._scale
        corner = (
            QPointF(self._corner() - self.scrolled)
            + QPointF(step * pitch.width(), row * pitch.height()) * scale
        )
        return QRectF(corner, _NODE.toSizeF() * scale)

    def _in_sight(self) -> range:
        pitch = (_NODE + _GAP).width() * self._scale
        end = math.ceil((self.scrolled.x() + self.viewport().width()) / pitch) + 1
        return range(int(self.scrolled.x() / pitch), min(self._shown, end))

    def paint(self, painter: QPainter) -> None:
        tree, corner = self.tree, self._corner()
        if tree is None:
            return
        self._paint_axes(painter)
        painter.setClipRect(self.viewport().rect().adjusted(corner.x() - 2, corner.y() - 1, 0, 0))
        painter.setFont(self.type_of(12 * self._scale))
        for step in self._in_sight():
            for row, node in enumerate(tree.steps[step]):
                best = self.path[step : step + 1] == [row]
                if step:
                    self._paint_link(
                        painter, self.node_box(step - 1, node.parent), self.node_box(step, row), node, best
                    )
                caption = self.caption(step, row) if self._scale >= _LEAST_FOR_TEXT else ""
                self._paint_node(painter, self.node_box(step, row), node, caption, best)
            if step < len(tree.greedy_ids):
                total = self._greedy_sums[step]
                box = self.node_box(step, self._rows + 0.3)
                self._paint_box(
                    painter,
                    box,
                    " ".join(tree.greedy_labels[max(0, step - 1) : step + 1]),
                    f"{total:.2f}",
                    theme().colours.raised,
                )

    def _paint_axes(self, painter: QPainter) -> None:
        colours, corner, room = theme().colours, self._corner(), self.viewport().rect()
        painter.setFont(self.type_of(theme().px(11)))
        painter.setPen(QColor(colours.muted))
        painter.setClipRect(room.adjusted(0, corner.y(), 0, 0))
        every = math.ceil(theme().px(11) / (_NODE.height() * self._scale))
        first = self.tree.steps[0][0] if self.tree else None
        word = (
            "rank" if first and first.group is None and first.bank is None else "place"
        )  # not by score alone
        names = {row: f"{word} {row + 1}" for row in range(0, self._rows - every + 1, every)} | {
            self._rows + 0.3: "greedy"
        }
        for row, name in names.items():
            middle = round(self.node_box(0, row).center().y())
            painter.drawText(QRect(0, middle - corner.y(), corner.x() - 6, 2 * corner.y()), TO_RIGHT, name)
        painter.setClipRect(room.adjusted(corner.x(), 0, 0, 0))
        for step in self._in_sight():
            box = self.node_box(step, 0).toRect()
            if step == self._ahead:
                painter.fillRect(
                    QRect(box.left() - 3, 0, box.width() + 6, room.height()), QColor(colours.warning_soft)
                )
            wide = box.width() > theme().px(110)
            text = (
                f"step {step + 1}{': passes greedy' if step == self._ahead else ''}"
                if wide
                else str(step + 1)
            )
            painter.drawText(QRect(box.left(), 0, box.width(), corner.y()), CENTRED, text)

    def _paint_link(self, painter: QPainter, parent: QRectF, child: QRectF, node: Node, best: bool) -> None:
        colours = theme().colours
        ink = colours.accent if best else colours.border if node.fate == "pruned" else colours.muted
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self._scale >= _LEAST_FOR_TEXT)
        painter.setPen(QPen(QColor(ink), 3 if best else 1))
        painter.drawLine(
            QPointF(parent.right(), parent.center().y()), QPointF(child.left(), child.center().y())
        )
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def _paint_node(self, painter: QPainter, box: QRectF, node: Node, caption: str, best: bool) -> None:
        colours = theme().colours
        fill = {"kept": colours.accent_soft, "pruned": None, "finished": colours.raised}[node.fate]
        tags = [f"G{node.group + 1}"] if node.group is not None else []
        tags += [f"B{node.bank}"] if node.bank is not None else []
        score = f"∎ {node.normalised:.2f}" if node.fate == "finished" else f"{node.score:.2f}"
        self._paint_box(painter, box, caption, "  ".join([*tags, score]), colours.accent if best else fill)
        if (kind := node.bank if node.group is None else node.group) is not None:
            stripe = QRectF(box.right(), box.top(), 4 * self._scale, box.height())
            painter.fillRect(stripe, QColor(colours.series[kind % len(colours.series)]))

    def _paint_box(self, painter: QPainter, box: QRectF, text: str, scores: str, fill: str | None) -> None:
        colours = theme().colours
        painter.setPen(
            QPen(QColor(colours.border), 1, Qt.PenStyle.SolidLine if fill else Qt.PenStyle.DashLine)
        )
        painter.setBrush(QColor(fill) if fill else Qt.BrushStyle.NoBrush)
        painter.drawRect(box)
        inner = box.toRect().adjusted(3, 0, -3, 0)
        painter.setPen(
            QColor(colours.on_accent if fill == colours.accent else colours.text if fill else colours.muted)
        )
        if self._scale >= _LEAST_FOR_TEXT:
            painter.drawText(inner, TO_RIGHT, scores)
            room = inner.width() - painter.fontMetrics().horizontalAdvance(scores) - 4
            painter.drawText(
                inner, TO_LEFT, painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, room)
            )

    def tip_at(self, point: QPoint) -> str:
        tree = self.tree
        for step in self._in_sight() if tree else ():
            assert tree
            for row, node in enumerate(tree.steps[step]):
                if self.node_box(step, row).contains(point):
                    labels = [
                        nodes[index].label
                        for nodes, index in zip(tree.steps, tree.path(step, row), strict=False)
                    ]
                    return (
                        f"{'… ' * (step >= 12)}{' '.join(labels[-12:])}\n{node.fate.capitalize()}. "
                        f"Its last token has {percent(math.exp(node.log_probability))}.\n"
                        f"Summed score {node.score:.3f}; length-normalised {node.normalised:.3f}."
                        + ("" if node.group is None else f"\nIn group {node.group + 1}.")
                        + ("" if node.bank is None else f"\nIt has {node.bank} of the required tokens.")
                    )
        return ""

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_asked.emit(round(event.angleDelta().y() / 120))
        elif self.verticalScrollBar().maximum() or event.angleDelta().x():
            super().wheelEvent(event)
        else:
            self.horizontalScrollBar().setValue(self.scrolled.x() - event.angleDelta().y())
