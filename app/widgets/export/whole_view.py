"""Several cards as one figure with a caption, at the size of a slide or of a paper's column."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QApplication, QWidget

from app.widgets.export.figures import Picture, paint_frame, type_for
from app.widgets.theme import theme

_WRAPPED = Qt.TextFlag.TextWordWrap
_SMALL_TYPE = 12  # pixels, in the window
_PRINTED = 0.7  # which makes that type 6.3 points


class Paper(NamedTuple):
    title: str
    width: int  # at 96 dots an inch
    height: int | None  # None: as tall as its content
    margin: int
    caption_size: int
    sharpness: int


PAPERS = {
    "slide": Paper("Slide, 16:9", 1280, 720, 24, 17, 2),
    "column": Paper("Paper column, 3.3 in", 317, None, 2, 11, 6),
    "page": Paper("Two columns, 6.9 in", 662, None, 2, 11, 4),
}


class Placed(NamedTuple):
    frame: QWidget
    corner: QPointF
    scale: float

    @property
    def box(self) -> QRectF:
        return QRectF(self.corner, QSizeF(self.frame.size()) * self.scale)


def _as_on_screen(frames: Sequence[QWidget], room: QSizeF) -> list[Placed]:
    boxes = [QRect(each.mapToGlobal(QPoint()), each.size()) for each in frames]
    whole = QRect()
    for box in boxes:
        whole |= box
    scale = min(room.width() / whole.width(), room.height() / whole.height())
    start = QPointF(room.width() - scale * whole.width(), room.height() - scale * whole.height()) / 2
    return [
        Placed(frame, start + QPointF(box.topLeft() - whole.topLeft()) * scale, scale)
        for frame, box in zip(frames, boxes, strict=True)
    ]


def _in_rows(frames: Sequence[QWidget], width: float) -> list[Placed]:
    """Cards wrap, so that their type stays readable. Only a card too wide by itself shrinks."""
    placed, left, top = list[Placed](), 0.0, 0.0
    for frame in frames:
        scale = min(_PRINTED / theme().scale, width / frame.width())
        if left + scale * frame.width() > width + 0.5:
            left, top = 0, max(each.box.bottom() for each in placed) + 2
        placed.append(Placed(frame, QPointF(left, top), scale))
        left = placed[-1].box.right() + 2
    return placed


def compose(frames: Sequence[QWidget], caption: str, paper: Paper) -> tuple[Picture, float]:
    """The picture, and the size in points of its small type."""
    font, inner = QFont(QApplication.font()), paper.width - 2 * paper.margin
    font.setPixelSize(paper.caption_size)
    words = (
        QFontMetrics(font).boundingRect(QRect(0, 0, inner, 0), _WRAPPED, caption).height()
        + paper.caption_size // 2
    )
    words *= bool(caption)
    if not frames:
        placed = []
    elif paper.height:
        placed = _as_on_screen(
            frames, QSizeF(inner, max(paper.height // 2, paper.height - 2 * paper.margin - words))
        )
    else:
        placed = _in_rows(frames, inner)
    bottom = round(max((each.box.bottom() for each in placed), default=0))
    size = QSize(paper.width, max(paper.height or 0, bottom + words + 2 * paper.margin))
    text_size = type_for(frames)

    def paint(painter: QPainter) -> None:
        colours = theme().colours
        painter.fillRect(QRect(QPoint(), size), QColor(colours.panel))
        painter.translate(paper.margin, paper.margin)
        for each in placed:
            painter.save()
            painter.translate(each.corner)
            painter.scale(each.scale, each.scale)
            paint_frame(each.frame, text_size, painter)
            painter.setPen(QColor(colours.border))
            painter.drawRect(each.frame.rect().adjusted(0, 0, -1, -1))
            painter.restore()
        painter.setFont(font)
        painter.setPen(QColor(colours.text))
        painter.drawText(QRect(0, bottom + paper.caption_size // 2, inner, words), _WRAPPED, caption)

    points = 0.75 * min(theme().px(_SMALL_TYPE), text_size) * min((each.scale for each in placed), default=1)
    return Picture(size, caption, paint, paper.sharpness), points
