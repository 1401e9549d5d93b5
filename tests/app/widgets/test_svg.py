from xml.etree import ElementTree

from PySide6.QtCore import QLineF, QPoint, QSize
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QLabel

from app.widgets.export.svg import SvgSurface


def drawn(paint):
    surface = SvgSurface(QSize(200, 100), "A <title>")
    with QPainter(surface) as painter:
        paint(painter)
    return ElementTree.fromstring(surface.as_bytes())


def test_a_plots_line_keeps_its_width_however_its_axes_are_scaled(qapp):
    def paint(painter):
        pen = QPen(QColor("red"), 2)
        pen.setCosmetic(True)
        painter.setPen(pen)
        painter.scale(10, 80)
        painter.drawLine(QLineF(1, 0.5, 3, 1))

    line = drawn(paint).find("{*}path")
    assert (line.get("d"), line.get("stroke-width")) == ("M10.00,40.00L30.00,80.00", "2")


def test_a_clip_ends_when_the_painter_is_restored(qapp):
    def paint(painter):
        painter.setClipRect(0, 0, 150, 90)
        painter.save()
        painter.translate(5, 5)
        painter.setClipRect(0, 0, 20, 10)
        painter.drawText(0, 8, "inner")
        painter.restore()
        painter.drawText(60, 60, "outer\x01")

    tree = drawn(paint)
    boxes = {f"url(#{each.get('id')})": each[0].attrib for each in tree.findall(".//{*}clipPath")}
    assert {
        group[0].text[:5]: list(boxes[group.get("clip-path")].values()) for group in tree.findall("{*}g")
    } == {
        "inner": ["5", "5", "20", "10"],
        "outer": ["0", "0", "150", "90"],
    }


def test_a_widget_is_drawn_where_it_is_put(qapp):
    def paint(painter):
        painter.translate(30, 40)
        QLabel("title").render(painter, QPoint())

    assert drawn(paint).find(".//{*}text").get("transform") == "matrix(1 0 0 1 30 40)"
