"""A surface whose painting becomes plain SVG, with every shape in the picture's own coordinates.

Qt's generator leaves a finished clip in force, and gives plots strokes that many viewers draw far too wide.
"""

import math
import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from PySide6.QtCore import QBuffer, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QFontInfo,
    QImage,
    QLinearGradient,
    QPaintEngine,
    QPainterPath,
    QPixmap,
    QPolygonF,
    QTextItem,
)

_VERBS = {
    QPainterPath.ElementType.MoveToElement: "M",
    QPainterPath.ElementType.LineToElement: "L",
    QPainterPath.ElementType.CurveToElement: "C",
    QPainterPath.ElementType.CurveToDataElement: " ",
}
_CAPS = {Qt.PenCapStyle.SquareCap: "square", Qt.PenCapStyle.RoundCap: "round"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_HATCH_PITCH = 8


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    written = {
        name.replace("_", "-"): f"{round(value, 3):g}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    return SubElement(parent, tag, written)


def _box(box: QRectF) -> dict[str, float]:
    return {"x": box.x(), "y": box.y(), "width": box.width(), "height": box.height()}


class _Engine(QPaintEngine):
    def __init__(self, root: Element) -> None:
        super().__init__(QPaintEngine.PaintEngineFeature.AllFeatures)
        self._root, self._definitions = root, _add(root, "defs")
        self._group, self._clip = root, QRectF()

    def begin(self, _device: object) -> bool:
        return True

    def end(self) -> bool:
        return True

    def type(self) -> QPaintEngine.Type:
        return QPaintEngine.Type.User

    def updateState(self, _state: object) -> None:
        """The painter's state is read at each shape."""

    def _define(self, tag: str, **attributes: object) -> tuple[Element, str]:
        name = f"{tag}{len(self._definitions)}"
        return _add(self._definitions, tag, id=name, **attributes), f"url(#{name})"

    def _draw(self, tag: str, **attributes: object) -> Element:
        """Views clip only to rectangles."""
        painter = self.painter()
        clipped = painter.hasClipping()
        clip = painter.deviceTransform().mapRect(painter.clipBoundingRect()) if clipped else QRectF()
        if clipped and clip.isEmpty():
            return Element(tag)
        if clip != self._clip:
            self._clip, self._group = clip, self._root
            if clipped:
                definition, address = self._define("clipPath")
                _add(definition, "rect", **_box(clip))
                self._group = _add(self._root, "g", clip_path=address)
        faded = {"opacity": painter.opacity()} if painter.opacity() < 1 else {}
        return _add(self._group, tag, **attributes, **faded)

    def _placed(self) -> dict[str, str]:
        to = self.painter().deviceTransform()
        terms = (to.m11(), to.m12(), to.m21(), to.m22(), to.dx(), to.dy())
        return {"transform": f"matrix({' '.join(f'{term:g}' for term in terms)})"}

    def _fill(self, brush: QBrush) -> dict[str, object]:
        if brush.style() == Qt.BrushStyle.NoBrush:
            return {"fill": "none"}
        if isinstance(gradient := brush.gradient(), QLinearGradient):
            start, stop = map(self.painter().deviceTransform().map, (gradient.start(), gradient.finalStop()))
            ends = {"x1": start.x(), "y1": start.y(), "x2": stop.x(), "y2": stop.y()}
            definition, address = self._define("linearGradient", gradientUnits="userSpaceOnUse", **ends)
            for offset, colour in gradient.stops():
                _add(
                    definition, "stop", offset=offset, stop_color=colour.name(), stop_opacity=colour.alphaF()
                )
            return {"fill": address}
        if brush.style() == Qt.BrushStyle.BDiagPattern:
            side = _HATCH_PITCH
            definition, address = self._define(
                "pattern", patternUnits="userSpaceOnUse", width=side, height=side
            )
            _add(definition, "path", d=f"M0,{side}L{side},0", stroke=brush.color().name())
            return {"fill": address}
        return _ink("fill", brush.color())

    def _stroke(self) -> dict[str, object]:
        pen = self.painter().pen()
        if pen.style() == Qt.PenStyle.NoPen:
            return {}
        scale = 1.0 if pen.isCosmetic() else math.sqrt(abs(self.painter().deviceTransform().determinant()))
        width = (pen.widthF() or 1.0) * scale
        dashes = " ".join(f"{length * width:g}" for length in pen.dashPattern())
        return (
            _ink("stroke", pen.color())
            | {"stroke_width": width, "stroke_linecap": _CAPS.get(pen.capStyle(), "butt")}
            | ({"stroke_dasharray": dashes} if dashes else {})
        )

    def _draw_shape(self, path: QPainterPath, brush: QBrush) -> None:
        mapped, stroke = self.painter().deviceTransform().map(path), self._stroke()
        points = map(mapped.elementAt, range(mapped.elementCount()))
        route = "".join(f"{_VERBS[each.type]}{each.x:.2f},{each.y:.2f}" for each in points)
        if route and (stroke or brush.style() != Qt.BrushStyle.NoBrush):
            self._draw("path", d=route, **self._fill(brush), **stroke)

    def drawPath(self, path: QPainterPath) -> None:
        self._draw_shape(path, self.painter().brush())

    def drawPolygon(self, points: Iterable[QPointF], mode: QPaintEngine.PolygonDrawMode) -> None:
        path, closed = QPainterPath(), mode != QPaintEngine.PolygonDrawMode.PolylineMode
        path.addPolygon(QPolygonF(list(map(QPointF, points))))
        if closed:
            path.closeSubpath()
        self._draw_shape(path, self.painter().brush() if closed else QBrush())

    def drawTextItem(self, place: QPointF, item: QTextItem) -> None:  # type: ignore[override]
        font = QFontInfo(item.font())
        self._draw(
            "text",
            x=place.x(),
            y=place.y(),
            font_family=f"'{font.family()}', {'monospace' if font.fixedPitch() else 'sans-serif'}",
            font_size=font.pixelSize(),
            font_weight=int(item.font().weight()),
            font_style="italic" if item.font().italic() else "normal",
            **{"xml:space": "preserve"},
            **_ink("fill", self.painter().pen().color()),
            **self._placed(),
        ).text = _NOT_IN_XML.sub("\ufffd", item.text())

    def drawPixmap(self, box: QRectF, pixmap: QPixmap, part: QRectF) -> None:  # type: ignore[override]
        buffer = QBuffer()
        pixmap.copy(part.toRect()).save(buffer, "PNG")
        source = {"xlink:href": f"data:image/png;base64,{buffer.data().toBase64().toStdString()}"}
        self._draw("image", **_box(box), preserveAspectRatio="none", **source, **self._placed())


def _ink(role: str, colour: QColor) -> dict[str, object]:
    return {role: colour.name()} | ({f"{role}_opacity": colour.alphaF()} if colour.alpha() < 255 else {})


class SvgSurface(QImage):
    """Only its size and resolution are those of an image."""

    def __init__(self, size: QSize, title: str) -> None:
        super().__init__(size, QImage.Format.Format_RGB32)
        self._root = Element(
            "svg",
            {"xmlns": "http://www.w3.org/2000/svg", "xmlns:xlink": "http://www.w3.org/1999/xlink"},
            width=str(size.width()),
            height=str(size.height()),
            viewBox=f"0 0 {size.width()} {size.height()}",
        )
        self._root.set("stroke-linejoin", "round")
        _add(self._root, "title").text = _NOT_IN_XML.sub("\ufffd", title)
        self._engine = _Engine(self._root)

    def paintEngine(self) -> QPaintEngine:
        return self._engine

    def as_bytes(self) -> bytes:
        content: bytes = tostring(self._root, "utf-8", xml_declaration=True)
        return content
