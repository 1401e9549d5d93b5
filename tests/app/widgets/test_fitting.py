from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QTextEdit

from app.widgets.export.fitting import fitting_type, paint_table, paint_text
from app.widgets.table_view import TableView


def painted(widget, paint):
    """The rows and the columns of pixels that were drawn on."""
    image, blank = QImage(widget.size(), QImage.Format.Format_RGB32), QColor("magenta")
    image.fill(blank)
    with QPainter(image) as painter:
        paint(painter)
    points = [
        (x, y) for x in range(image.width()) for y in range(image.height()) if image.pixelColor(x, y) != blank
    ]
    return {y for _, y in points}, {x for x, _ in points}


def box(qtbot, words):
    qtbot.addWidget(text := QTextEdit())
    text.setPlainText("word " * words)
    text.resize(200, 150)
    return text, text.size()


def test_texts_share_the_largest_type_that_fits_the_longest(qtbot):
    short, long = box(qtbot, 2), box(qtbot, 25)
    size = fitting_type([short, long])
    assert fitting_type([box(qtbot, 900)]) < size == fitting_type([long]) < fitting_type([short])
    text, room = long
    rows, _ = painted(text, lambda painter: paint_text(text, painter, size, room))
    assert 0.6 * room.height() < max(rows) < room.height()


def test_a_table_is_drawn_with_whole_rows_and_no_scroll_bar(qtbot):
    qtbot.addWidget(table := TableView("Words"))
    table.show_rows(("Word",), 50, lambda index: (str(index),), wide=(0,))
    table.show()
    table.resize(200, table.viewport().y() + round(3.5 * table.rowHeight(0)))
    qtbot.waitUntil(table.verticalScrollBar().isVisible)
    rows, columns = painted(table, lambda painter: paint_table(table, painter))
    assert max(rows) == table.viewport().y() + 3 * table.rowHeight(0) - 1
    assert max(columns) == table.viewport().geometry().right()
