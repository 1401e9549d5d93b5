"""A model's layers as boxes, from the input at the bottom to the heads at the top."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from app.widgets.painted_view import CENTRED, TO_LEFT, PaintedView, draw_elided
from app.widgets.theme import theme
from core.interpret.results import Part, Shape
from core.jobs.wording import short_count


class Diagram(PaintedView):
    def __init__(self) -> None:
        super().__init__("Diagram of the model")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._shape: Shape | None = None
        self._boxes: list[tuple[QRect, Part, bool]] = []  # with whether it is inside a block
        self._frames: list[tuple[QRect, str]] = []
        self._arrows: list[tuple[QPoint, QPoint]] = []
        self._size = 1

    def show_shape(self, shape: Shape) -> None:
        self._shape = shape
        self.refresh()

    def lay_out(self) -> QSize:
        shape, width = self._shape, self.viewport().width() - 2
        self._boxes, self._frames, self._arrows = [], [], []
        if shape is None:
            return QSize()
        layers = max(1 if stack.side_by_side else len(stack.block) for stack in shape.stacks)
        # In rows: the embeddings, the block's layers, its frame, and the heads
        pitch = max(theme().px(62), int(self.viewport().height() / (layers + 2.4)))
        gap, height = pitch // 4, pitch * 3 // 4
        self._size = max(theme().px(12), min(pitch // 6, width // 42))
        bottom = round((layers + 2.4) * pitch) - 1
        feet = shape.embeddings
        if len(shape.stacks) > 1 and len(feet) > 1:  # side by side, each would seem to belong to one stack
            detail = "; ".join(part.detail for part in feet)
            feet = (Part("Token and position embeddings", sum(part.parameters for part in feet), detail),)
        self._row(feet, QRect(1, bottom - height, width, height), inside=False)
        self._row(shape.heads, QRect(1, 1, width, height), inside=False)
        across = (width + gap) // len(shape.stacks)
        for index, stack in enumerate(shape.stacks):
            frame = QRect(1 + index * across, pitch, across - gap, bottom - 2 * pitch)
            self._frames.append((frame, f"{stack.title} block × {stack.blocks}"))
            middle, below = frame.center().x(), bottom - height
            levels = [stack.block] if stack.side_by_side else [(part,) for part in stack.block]
            for level, parts in enumerate(levels):
                top = frame.bottom() - (level + 1) * pitch + gap // 2
                box = QRect(frame.left() + gap // 2, top, frame.width() - gap, height)
                self._row(parts, box, inside=True)
                for own, *_ in self._boxes[-len(parts) :]:
                    at = own.center().x() if len(parts) > 1 else middle
                    self._arrows.append((QPoint(at, below), QPoint(at, box.bottom())))
                below = box.top()
            if stack is not shape.stacks[-1]:
                level = below + height // 2
                self._arrows.append(
                    (QPoint(frame.right() - gap // 2, level), QPoint(frame.right() + gap * 3 // 2, level))
                )
            elif shape.heads:
                self._arrows.append((QPoint(middle, frame.top()), QPoint(middle, height + 1)))
        return QSize(0, bottom)

    def width_in_figure(self) -> int:
        return theme().px(380)

    def _row(self, parts: Sequence[Part], area: QRect, *, inside: bool) -> None:
        gap = theme().px(6)
        across = (area.width() + gap) // max(1, len(parts))
        for index, part in enumerate(parts):
            box = QRect(area.left() + index * across, area.top(), across - gap, area.height())
            self._boxes.append((box, part, inside))

    def paint(self, painter: QPainter) -> None:
        colours, size = theme().colours, self._size
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(-self.scrolled)
        painter.setFont(self.type_of(size, bold=True))
        for frame, title in self._frames:
            painter.setPen(QPen(QColor(colours.muted), 1, Qt.PenStyle.DashLine))
            painter.drawRoundedRect(frame, 8, 8)
            painter.setPen(QColor(colours.text))
            draw_elided(
                painter, QRect(frame.left() + size, frame.top(), frame.width(), 2 * size), TO_LEFT, title
            )
        painter.setPen(QPen(QColor(colours.muted), 1.5))
        for start, end in self._arrows:
            painter.drawLine(start, end)
            back = QPoint(0, 6) if start.x() == end.x() else QPoint(-6, 0)
            for side in (back.transposed() / 2, -back.transposed() / 2):
                painter.drawLine(end, end + back + side)
        for box, part, inside in self._boxes:
            painter.setPen(QColor(colours.accent if inside else colours.border))
            painter.setBrush(QColor(colours.accent_soft if inside else colours.raised))
            painter.drawRoundedRect(box, 6, 6)
            count = short_count(part.parameters) + " parameters" if part.parameters else ""
            lines = [line for line in (part.name, part.detail, count) if line]
            for number, line in enumerate(lines):
                painter.setFont(self.type_of(size if number == 0 else size * 0.9))
                painter.setPen(QColor(colours.muted if number else colours.text))
                top = box.center().y() + round((number - len(lines) / 2) * size * 1.3)
                draw_elided(
                    painter, QRect(box.left() + 2, top, box.width() - 4, round(size * 1.4)), CENTRED, line
                )

    def tip_at(self, point: QPoint) -> str:
        parts = (part for box, part, _ in self._boxes if box.contains(point + self.scrolled))
        return next(
            (f"{part.name}: {part.parameters:,} parameters\n{part.detail}".strip() for part in parts), ""
        )
