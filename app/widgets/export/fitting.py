"""Text and tables as they go into a figure, where nothing can be scrolled."""

import math
from bisect import bisect_left
from collections.abc import Sequence

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QPainter, QRegion, QTextDocument
from PySide6.QtWidgets import QTableView, QTextEdit, QWidget

from app.widgets.theme import theme

_SMALLEST, _LARGEST = 10, 28  # pixels


def _in_type(text: QTextEdit, pixels: int, width: int) -> QTextDocument:
    document = text.document().clone()
    font = document.defaultFont()
    font.setPixelSize(pixels)
    document.setDefaultFont(font)
    document.setDocumentMargin(text.document().documentMargin())
    document.setTextWidth(width)
    return document


def text_height(text: QTextEdit, pixels: int, width: int) -> int:
    return math.ceil(_in_type(text, pixels, width).size().height())


def fitting_type(texts: Sequence[tuple[QTextEdit, QSize]]) -> int:
    """The largest size at which each text fits its box. They share it, so that they can be compared."""
    sizes = range(theme().px(_SMALLEST), theme().px(_LARGEST) + 1)

    def overflows(pixels: int) -> bool:
        return any(text_height(text, pixels, box.width()) > box.height() for text, box in texts)

    return sizes[max(0, bisect_left(sizes, True, key=overflows) - 1)]


def paint_text(text: QTextEdit, painter: QPainter, pixels: int, box: QSize) -> None:
    """A text that is too long even in the smallest type ends with its last whole line."""
    document = _in_type(text, pixels, box.width())
    bottom, block = 0.0, document.begin()
    while block.isValid():
        top, layout = document.documentLayout().blockBoundingRect(block).top(), block.layout()
        ends = (top + layout.lineAt(index).rect().bottom() for index in range(layout.lineCount()))
        bottom, block = max([bottom, *(end for end in ends if end <= box.height())]), block.next()
    painter.setClipRect(QRect(0, 0, box.width(), round(bottom)), Qt.ClipOperation.IntersectClip)
    document.drawContents(painter)


def paint_table(table: QTableView, painter: QPainter) -> None:
    """Its headings and the rows that are wholly in sight, with no scroll bars."""
    body = table.viewport().geometry()
    if (cut := table.rowAt(body.height())) > 0:
        body.setHeight(table.rowViewportPosition(cut))
    painter.setClipRect(QRect(QPoint(), body.bottomRight()), Qt.ClipOperation.IntersectClip)
    table.render(painter, QPoint(), QRegion(), QWidget.RenderFlag.DrawChildren)
