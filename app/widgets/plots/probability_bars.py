"""A list of labels with their probabilities as bars."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetrics,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from app.widgets.controls import as_tooltip, described
from app.widgets.table_view import Table
from app.widgets.theme import theme
from core.jobs.wording import percent

_TALLEST_ROW = 130


@dataclass(frozen=True)
class Bar:
    label: str
    probability: float
    prefix: str = ""  # such as a rank
    marked: bool = False  # set apart, by bold type as well as colour
    tip: str = ""
    value: str = ""  # shown in place of the percentage
    number: float | None = None  # what `value` stands for, if that is not the probability

    @property
    def figure(self) -> str:
        return self.value or percent(self.probability)


class ProbabilityBars(QWidget):
    """A full bar is probability 1, so bars compare across lists."""

    activated = Signal(int)

    def __init__(self, name: str, *, clickable: bool = False) -> None:
        super().__init__()
        described(self, name)
        self.bars: Sequence[Bar] = ()
        self._clickable = clickable
        self._current = 0
        self._hovered: int | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        if clickable:
            self.setMouseTracking(True)
            self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def set_bars(self, bars: Sequence[Bar]) -> None:
        self.bars = bars
        self._current = min(self._current, max(0, len(bars) - 1))
        self.setAccessibleDescription(", ".join(f"{bar.label} {bar.figure}" for bar in bars))
        self.updateGeometry()
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(theme().px(140), len(self.bars) * (self.fontMetrics().height() + theme().px(3)))

    def row_box(self, index: int, size: QSize | None = None) -> QRect:
        size = size or self.size()
        height = min(size.height() // max(1, len(self.bars)), theme().px(_TALLEST_ROW))
        return QRect(0, index * height, size.width(), height)

    def _row_at(self, point: QPoint) -> int | None:
        return next((index for index in range(len(self.bars)) if self.row_box(index).contains(point)), None)

    def as_table(self) -> Table:
        return ("place", "label", "value"), [
            (bar.prefix, bar.label, bar.probability if bar.number is None else bar.number)
            for bar in self.bars
        ]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.paint(painter)

    def paint(self, painter: QPainter, size: QSize | None = None, most: int | None = None) -> None:
        """A figure gives a `size` of its own, and may have room for only the first bars."""
        if not self.bars:
            return
        width = (size or self.size()).width()
        colours, gap, font = theme().colours, theme().px(8), QFont(self.font())
        # Where there is room, the type grows with the rows.
        font.setPixelSize(
            max(
                font.pixelSize(),
                min(round(self.row_box(0, size).height() * 0.4), width // 28, theme().px(24)),
            )
        )
        font.setBold(True)
        metrics = QFontMetrics(font)
        prefix_end = gap // 2 + max(metrics.horizontalAdvance(bar.prefix) for bar in self.bars)
        label_room = min(max(metrics.horizontalAdvance(bar.label) for bar in self.bars) + 2, width // 2)
        figure_room = max(map(metrics.horizontalAdvance, (bar.value or "<0.01%" for bar in self.bars)))
        bar_start = prefix_end + label_room + 2 * gap
        bar_room = max(0, width - bar_start - figure_room - gap)
        middle = Qt.AlignmentFlag.AlignVCenter
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index, bar in enumerate(self.bars[:most]):
            box = self.row_box(index, size)
            painter.setPen(Qt.PenStyle.NoPen)
            if index == self._hovered or (self.hasFocus() and index == self._current):
                painter.setBrush(QColor(colours.accent_soft))
                painter.drawRoundedRect(box, 4, 4)
            track = QRect(bar_start, box.top() + box.height() // 5, bar_room, box.height() * 3 // 5)
            painter.fillRect(track, QColor(colours.raised))
            track.setWidth(max(1, round(bar_room * bar.probability)))
            painter.fillRect(track, QColor(colours.mark if bar.marked else colours.accent))

            font.setBold(bar.marked)
            painter.setFont(font)
            painter.setPen(QColor(colours.muted))
            painter.drawText(
                QRect(0, box.top(), prefix_end, box.height()),
                middle | Qt.AlignmentFlag.AlignRight,
                bar.prefix,
            )
            painter.setPen(QColor(colours.text))
            shown = metrics.elidedText(bar.label, Qt.TextElideMode.ElideMiddle, label_room)
            painter.drawText(
                box.adjusted(prefix_end + gap, 0, 0, 0), middle | Qt.TextFlag.TextSingleLine, shown
            )
            painter.drawText(
                box.adjusted(0, 0, -gap // 2, 0),
                middle | Qt.AlignmentFlag.AlignRight,
                bar.figure,
            )

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            index = self._row_at(event.pos())
            tip = "" if index is None else self.bars[index].tip or self.bars[index].label
            QToolTip.showText(event.globalPos(), as_tooltip(tip), self)
            return True
        return super().event(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hovered = self._row_at(event.position().toPoint()) if self._clickable else None
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self._row_at(event.position().toPoint())
        if self._clickable and index is not None and event.button() == Qt.MouseButton.LeftButton:
            self._current = index
            self.activated.emit(index)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The second click would land on whatever has taken the first one's place."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.bars and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self._current = (self._current + (1 if event.key() == Qt.Key.Key_Down else -1)) % len(self.bars)
            self.update()
        elif self.bars and event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activated.emit(self._current)
        else:
            super().keyPressEvent(event)
