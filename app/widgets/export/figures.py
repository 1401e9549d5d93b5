"""Any view as a picture of what is in sight: SVG, PDF or PNG."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QPoint, QRect, QSizeF
from PySide6.QtGui import QColor, QImage, QPageSize, QPainter, QPdfWriter, QRegion
from PySide6.QtWidgets import QLabel, QTextEdit, QWidget

from app.widgets.cards import Card
from app.widgets.export.svg import SvgSurface
from app.widgets.painted_view import PaintedView
from app.widgets.plots.plot import Plot
from app.widgets.plots.probability_bars import ProbabilityBars
from app.widgets.plots.shade_legend import Ramp
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.storage.files import staged_file

FIGURES = (Plot, PaintedView, ProbabilityBars, QTextEdit)
FORMATS = (".svg", ".pdf", ".png")
_DOTS_AN_INCH = 96
_PNG_SCALE = 2


def _in_sight(root: QWidget) -> Iterator[QWidget]:
    if isinstance(root, QLabel) and root.buddy():
        return
    if isinstance(root, (*FIGURES, QLabel, Ramp)):
        yield root
    else:
        for child in root.children():
            if isinstance(child, QWidget) and child.isVisible() and not child.isWindow():
                yield from _in_sight(child)


def figures_in(root: QWidget) -> list[QWidget]:
    return [each for each in _in_sight(root) if isinstance(each, FIGURES) and each.isEnabled()]


def frame_of(figure: QWidget) -> QWidget:
    """Its card, which has its title and its key."""
    parent = figure.parentWidget()
    while parent and not isinstance(parent, Card):
        parent = parent.parentWidget()
    return parent or figure


def _paint(figure: QWidget, painter: QPainter) -> None:
    """Controls and their names are left out."""
    frame = frame_of(figure)
    painter.fillRect(frame.rect(), QColor(theme().colours.panel))
    for part in _in_sight(frame):
        painter.save()
        painter.translate(part.mapTo(frame, QPoint()))
        painter.setClipRect(_seen(part, frame))
        painter.setFont(part.font())
        painter.setPen(part.palette().color(part.foregroundRole()))
        if isinstance(part, Plot | PaintedView | ProbabilityBars | Ramp):
            part.paint(painter)
        elif isinstance(part, QTextEdit):
            painter.translate(0, -part.verticalScrollBar().value())
            part.document().drawContents(painter)
        else:
            part.render(painter, QPoint(), QRegion(), QWidget.RenderFlag.DrawChildren)
        painter.restore()


def _seen(part: QWidget, frame: QWidget) -> QRect:
    seen, around = part.rect(), part
    while around is not frame and (parent := around.parentWidget()):
        seen, around = seen & parent.rect().translated(-part.mapTo(parent, QPoint())), parent
    return seen


def as_image(figure: QWidget) -> QImage:
    image = QImage(frame_of(figure).size() * _PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PNG_SCALE)
    with QPainter(image) as painter:
        _paint(figure, painter)
    return image


def as_bytes(figure: QWidget, suffix: str) -> bytes:
    size, buffer = frame_of(figure).size(), QBuffer()
    if suffix == ".svg":
        surface = SvgSurface(size, figure.accessibleName())
        with QPainter(surface) as painter:
            _paint(figure, painter)
        return surface.as_bytes()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    if suffix == ".png":
        as_image(figure).save(buffer, "PNG")  # type: ignore[call-overload]
    else:
        writer, points = QPdfWriter(buffer), QSizeF(size) * 72 / _DOTS_AN_INCH
        writer.setPageSize(QPageSize(points, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
        writer.setPageMargins(QMarginsF())
        writer.setResolution(_DOTS_AN_INCH)
        writer.setTitle(figure.accessibleName())
        with QPainter(writer) as painter:
            _paint(figure, painter)
    return bytes(buffer.data().data())


def save_figure(figure: QWidget, path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ClozelabError(f"The name of a picture must end in one of: {', '.join(FORMATS)}.")
    content = as_bytes(figure, path.suffix.lower())
    with staged_file(path) as staged:
        staged.write_bytes(content)
