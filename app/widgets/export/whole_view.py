"""Several cards as one figure with a caption, laid out for a slide or for a paper's column."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect, QSize
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QApplication, QWidget

from app.widgets.export.arranging import Shrunk, arranged
from app.widgets.export.blocks import WRAPPED, Block, Text
from app.widgets.export.figures import Picture, without_pointer
from app.widgets.export.fitting import fitting_type
from app.widgets.theme import theme

_SMALL_TYPE = 12  # pixels, in the window
_PRINTED = 0.8  # which makes that type 7.2 points
_PROJECTED = (2.0, 1.8, 1.6, 1.5, 1.4, 1.3, 1.2, 1.1, 1.0)  # from 18 points down to 9


class Paper(NamedTuple):
    title: str
    width: int  # at 96 dots an inch
    height: int | None  # None: as tall as its content
    margin: int
    caption_size: int
    sharpness: int


PAPERS = {
    "slide": Paper("Slide, 16:9", 1280, 720, 20, 15, 2),
    "column": Paper("Paper column, 3.3 in", 317, None, 2, 11, 6),
    "page": Paper("Two columns, 6.9 in", 662, None, 2, 11, 4),
}


def _scale_and_size(whole: Block, width: int, height: int | None) -> tuple[float, QSize]:
    """A slide has the largest type at which all fits. A paper has one size of type, and grows downwards."""
    if height is None:
        scale = _PRINTED / theme().scale
        return scale, QSize(int(width / scale), whole.height(int(width / scale)))
    for zoom in _PROJECTED:
        scale = zoom / theme().scale
        if scale * whole.height(int(width / scale)) <= height:
            break
    return scale, QSize(int(width / scale), int(height / scale))


def compose(frames: Sequence[QWidget], caption: str, paper: Paper) -> tuple[Picture, float]:
    """The picture, and the size in points of its small type."""
    font, inner = QFont(QApplication.font()), paper.width - 2 * paper.margin
    font.setPixelSize(paper.caption_size)
    words = QFontMetrics(font).boundingRect(QRect(0, 0, inner, 0), WRAPPED, caption).height()
    words = (words + paper.caption_size // 2) * bool(caption)
    scale, room, placed = 1.0, QSize(0, 0), list[tuple[Block, QRect]]()
    if frames:
        whole = arranged(frames, theme().px(330 if paper.height else 660))
        height = paper.height and max(paper.height // 2, paper.height - 2 * paper.margin - words)
        scale, room = _scale_and_size(whole, inner, height)
        placed = list(whole.place(QRect(QPoint(), room)))
    texts = [(block, box.size()) for block, box in placed if isinstance(block, Text)]
    text_size = fitting_type([(block.text, own) for block, own in texts])
    for block, _ in texts:
        block.pixels = text_size
    bottom = int(room.height() * scale)
    size = QSize(paper.width, max(paper.height or 0, bottom + words + 2 * paper.margin))

    def paint(painter: QPainter) -> None:
        painter.fillRect(QRect(QPoint(), size), QColor(theme().colours.panel))
        painter.translate(paper.margin, paper.margin)
        with without_pointer(frames):
            for block, box in placed:
                painter.save()
                painter.scale(scale, scale)
                painter.translate(box.topLeft())
                block.paint(painter, box.size())
                painter.restore()
        painter.setFont(font)
        painter.setPen(QColor(theme().colours.text))
        painter.drawText(QRect(0, bottom + paper.caption_size // 2, inner, words), WRAPPED, caption)

    shrunk = min((block.scale(box.width()) for block, box in placed if isinstance(block, Shrunk)), default=1)
    points = 0.75 * scale * min(theme().px(_SMALL_TYPE) * shrunk, text_size)
    return Picture(size, caption, paint, paper.sharpness), points
