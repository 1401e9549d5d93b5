"""Painting that stays sharp when a view is exported as SVG or PDF."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QImage, QPaintEngine, QPainter

_MOST_RECTANGLES = 2500


def is_vector(painter: QPainter) -> bool:
    return painter.paintEngine().type() != QPaintEngine.Type.Raster


def draw_cells(painter: QPainter, box: QRect, image: QImage) -> None:
    """An image with one pixel for each cell. A viewer that enlarged it would blur the cells together."""
    columns, rows = image.width(), image.height()
    if not is_vector(painter):
        painter.drawImage(box, image)
    elif columns * rows > _MOST_RECTANGLES or box.width() < 100:
        across, down = (
            max(1, -(-2 * length // count)) * count
            for length, count in ((box.width(), columns), (box.height(), rows))
        )
        painter.drawImage(box, image.scaled(across, down, mode=Qt.TransformationMode.FastTransformation))
    else:
        width, height = box.width() / columns, box.height() / rows
        for row in range(rows):
            for column in range(columns):
                if (colour := image.pixelColor(column, row)).alpha():
                    # A little overlap, or viewers show seams
                    cell = QRectF(
                        box.left() + column * width, box.top() + row * height, width + 0.4, height + 0.4
                    )
                    painter.fillRect(cell, colour)
