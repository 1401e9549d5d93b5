"""The base of scrolling views that paint only the part of their content that is in sight."""

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, QSizeF, Qt
from PySide6.QtGui import QFont, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QSizePolicy, QToolTip

from app.widgets.controls import as_tooltip, described
from app.widgets.theme import theme

CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine
TO_LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft | Qt.TextFlag.TextSingleLine
TO_RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight | Qt.TextFlag.TextSingleLine
# (down, right)
ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}
ACTIVATING = (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter)


class PaintedView(QAbstractScrollArea):
    def __init__(self, name: str) -> None:
        super().__init__()
        described(self, name)
        self.setProperty("role", "bare")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.viewport().setMouseTracking(True)
        theme().changed.connect(self.refresh)

    def lay_out(self) -> QSize:
        """Work out where things go in the present viewport, and return the size of the content."""
        raise NotImplementedError

    def paint(self, painter: QPainter) -> None:
        raise NotImplementedError

    def grid(self) -> tuple[QPoint, QSizeF]:
        """Where its columns and rows begin, and their size, or 0. A figure ends with a whole one."""
        return QPoint(), QSizeF(0, 0)

    def width_in_figure(self) -> int:
        """The least at which it can be read."""
        return theme().px(240)

    def height_in_figure(self) -> int:
        """What it needs at its present width."""
        return max(theme().px(150), self.lay_out().height() + 2)

    def hover(self, point: QPoint | None) -> None:
        """The mouse has moved, or left."""

    def tip_at(self, point: QPoint) -> str:
        return ""

    @property
    def scrolled(self) -> QPoint:
        return QPoint(self.horizontalScrollBar().value(), self.verticalScrollBar().value())

    def refresh(self) -> None:
        content, room = self.lay_out(), self.viewport().size()
        for bar, size, seen in (
            (self.horizontalScrollBar(), content.width(), room.width()),
            (self.verticalScrollBar(), content.height(), room.height()),
        ):
            bar.setRange(0, max(0, size - seen))
            bar.setPageStep(seen)
            bar.setSingleStep(theme().px(24))
        self.viewport().update()

    def reveal(self, box: QRect, within: QRect | None = None) -> None:
        """Scroll as little as brings a box of the viewport into sight."""
        seen = within or self.viewport().rect()
        for bar, before, after in (
            (self.horizontalScrollBar(), box.left() - seen.left(), box.right() - seen.right()),
            (self.verticalScrollBar(), box.top() - seen.top(), box.bottom() - seen.bottom()),
        ):
            bar.setValue(bar.value() + min(before, max(0, after)))
        self.viewport().update()

    def type_of(self, pixels: float, *, bold: bool = False) -> QFont:
        font = QFont(self.font())
        font.setPixelSize(max(1, round(pixels)))
        font.setBold(bold)
        return font

    def minimumSizeHint(self) -> QSize:
        return QSize(theme().px(120), theme().px(80))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self.paint(painter)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.hover(event.position().toPoint())

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.hover(None)
        elif isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), as_tooltip(self.tip_at(event.pos())), self)
            return True
        return super().viewportEvent(event)


def draw_elided(painter: QPainter, box: QRect, flags: int, text: str) -> None:
    painter.drawText(
        box, flags, painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, box.width())
    )


def draw_upwards(painter: QPainter, box: QRect, flags: int, text: str) -> None:
    """Text that reads from the bottom of the box to its top."""
    painter.save()
    painter.translate(box.left(), box.bottom())
    painter.rotate(-90)
    draw_elided(painter, QRect(0, 0, box.height(), box.width()), flags, text)
    painter.restore()
