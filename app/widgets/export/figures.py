"""Any view as a picture of what is in sight: SVG, PDF or PNG."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QEvent, QMarginsF, QPoint, QRect, QSize, QSizeF
from PySide6.QtGui import QColor, QFontInfo, QImage, QPageSize, QPainter, QPdfWriter, QRegion
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLabel, QTextEdit, QWidget

from app.widgets.cards import Card
from app.widgets.controls import IN_FIGURES
from app.widgets.export.fitting import paint_table, paint_text
from app.widgets.export.svg import SvgSurface
from app.widgets.painted_view import TO_LEFT, PaintedView
from app.widgets.plots.plot import Plot
from app.widgets.plots.probability_bars import ProbabilityBars
from app.widgets.plots.shade_legend import Ramp, ShadeLegend
from app.widgets.pointer_hints import without_hint
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.storage.files import staged_file

FIGURES = (Plot, PaintedView, ProbabilityBars, QTextEdit)
FORMATS = (".svg", ".pdf", ".png")
_DOTS_AN_INCH = 96


def _in_sight(root: QWidget, key: type[QWidget] = Ramp) -> Iterator[QWidget]:
    if isinstance(root, QLabel) and root.buddy():
        return
    if isinstance(root, (*FIGURES, QLabel, key, TableView)) or root.property(IN_FIGURES):
        yield root
    else:
        for child in root.children():
            if isinstance(child, QWidget) and child.isVisible() and not child.isWindow():
                yield from _in_sight(child, key)


def parts_of(frame: QWidget) -> list[QWidget]:
    """What a figure has of a card: its views, labels and keys, and none of its controls."""
    return [
        each
        for each in _in_sight(frame, ShadeLegend)
        if not isinstance(each, QLabel) or without_hint(each.text())
    ]


def figures_in(root: QWidget) -> list[QWidget]:
    return [each for each in _in_sight(root) if isinstance(each, FIGURES) and each.isEnabled()]


def frames_in(root: QWidget) -> list[QWidget]:
    """The card of each figure and table, and each finding and key, in reading order."""
    shown = (each for each in _in_sight(root) if isinstance(each, (*FIGURES, TableView)) and each.isEnabled())
    frames = list(map(frame_of, shown))
    # A finding, or a key that serves several cards, may stand apart from them.
    words = (each for each in parts_of(root) if isinstance(each, ShadeLegend) or each.property(IN_FIGURES))
    corners = {frame: frame.mapTo(root, QPoint()) for frame in frames and [*frames, *map(frame_of, words)]}
    return sorted(corners, key=lambda frame: (corners[frame].y(), corners[frame].x()))


def frame_of(figure: QWidget) -> QWidget:
    """Its card, which has its title and its key."""
    parent = figure.parentWidget()
    while parent and not isinstance(parent, Card):
        parent = parent.parentWidget()
    return parent or figure


@contextmanager
def without_pointer(frames: Sequence[QWidget]) -> Iterator[None]:
    """A right click leaves a cell hovered and its view in focus, and both would be drawn."""
    focus = QApplication.focusWidget()
    for part in (part for frame in frames for part in _in_sight(frame)):
        part.clearFocus()
        if isinstance(part, PaintedView | ProbabilityBars):
            QApplication.sendEvent(
                part.viewport() if isinstance(part, PaintedView) else part, QEvent(QEvent.Type.Leave)
            )
    try:
        yield
    finally:
        if focus and not focus.hasFocus():
            focus.setFocus()


def _paint_frame(frame: QWidget, painter: QPainter) -> None:
    """As on the screen, without the controls and their names."""
    painter.fillRect(frame.rect(), QColor(theme().colours.panel))
    with without_pointer([frame]):
        for part in _in_sight(frame):
            painter.save()
            painter.translate(part.mapTo(frame, QPoint()))
            painter.setClipRect(_seen(part, frame))
            _paint_part(part, painter)
            painter.restore()


def _paint_part(part: QWidget, painter: QPainter) -> None:
    painter.setFont(part.font())
    painter.setPen(part.palette().color(part.foregroundRole()))
    if isinstance(part, Plot | PaintedView | ProbabilityBars | Ramp):
        part.paint(painter)
    elif isinstance(part, QTextEdit):
        paint_text(part, painter, QFontInfo(part.document().defaultFont()).pixelSize(), part.size())
    elif isinstance(part, TableView):
        paint_table(part, painter)
    elif isinstance(part, QAbstractSpinBox):
        painter.drawText(part.rect(), TO_LEFT, part.text())
    else:
        part.render(painter, QPoint(), QRegion(), QWidget.RenderFlag.DrawChildren)


def _seen(part: QWidget, frame: QWidget) -> QRect:
    seen, around = part.rect(), part
    while around is not frame and (parent := around.parentWidget()):
        seen, around = seen & parent.rect().translated(-part.mapTo(parent, QPoint())), parent
    return seen


class Picture(NamedTuple):
    size: QSize  # at 96 dots an inch
    title: str
    paint: Callable[[QPainter], None]
    sharpness: int = 2  # a PNG's pixels for each dot


def picture_of(figure: QWidget) -> Picture:
    frame = frame_of(figure)
    return Picture(frame.size(), figure.accessibleName(), partial(_paint_frame, frame))


def as_image(picture: Picture) -> QImage:
    image = QImage(picture.size * picture.sharpness, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(picture.sharpness)
    with QPainter(image) as painter:
        picture.paint(painter)
    for set_density in (image.setDotsPerMeterX, image.setDotsPerMeterY):
        set_density(round(picture.sharpness * _DOTS_AN_INCH / 0.0254))
    return image


def as_bytes(picture: Picture, suffix: str) -> bytes:
    buffer = QBuffer()
    if suffix == ".svg":
        surface = SvgSurface(picture.size, picture.title)
        with QPainter(surface) as painter:
            picture.paint(painter)
        return surface.as_bytes()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    if suffix == ".png":
        as_image(picture).save(buffer, "PNG")  # type: ignore[call-overload]
    else:
        writer, points = QPdfWriter(buffer), QSizeF(picture.size) * 72 / _DOTS_AN_INCH
        writer.setPageSize(QPageSize(points, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
        writer.setPageMargins(QMarginsF())
        writer.setResolution(_DOTS_AN_INCH)
        writer.setTitle(picture.title)
        with QPainter(writer) as painter:
            picture.paint(painter)
    return bytes(buffer.data().data())


def save_picture(picture: Picture, path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ClozelabError(f"The name of a picture must end in one of: {', '.join(FORMATS)}.")
    content = as_bytes(picture, path.suffix.lower())
    with staged_file(path) as staged:
        staged.write_bytes(content)
