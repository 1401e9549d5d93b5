"""One passage under all five objectives, side by side."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QResizeEvent

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, column, described, label, line_edit, row
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.painted_view import CENTRED, PaintedView, draw_elided, draw_upwards
from app.widgets.plots.heat_map import heat_image
from app.widgets.text.token_strip import Chip, Style, TokenStrip
from app.widgets.theme import theme
from app.widgets.vector import draw_cells
from core.jobs.events import Event
from core.tasks.objectives.specs import OBJECTIVES, ObjectiveSpec
from core.text.corruption import Shown
from core.training.pretraining.requests import PreviewRequest
from core.training.pretraining.results import PASSAGE, Previewed, Seen, Sketch

_LOOKS: dict[Shown, tuple[Style, str, str]] = {
    Shown.MASK: ("mask", "→", "Hidden"),
    Shown.RANDOM: ("marked", "was ", "A random token"),
    Shown.KEPT: ("tinted", "=", "Kept as it is"),
}


def _chip(seen: Seen) -> Chip:
    style: Style
    style, sign, how = (
        ("special" if seen.special else "plain", "→", "Seen") if seen.shown is None else _LOOKS[seen.shown]
    )
    if not seen.target:
        return Chip(seen.label, style, "Segment B" * seen.second)
    return Chip(
        seen.label, style, f"{how}. The model must predict “{seen.target}”.", (f"{sign}{seen.target}",)
    )


class AttentionMask(PaintedView):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.allowed: NDArray[np.bool_] = np.ones((1, 1), bool)
        self._read = 1  # how many of the tokens belong to the encoder

    def show_mask(self, allowed: NDArray[np.bool_], read: int) -> None:
        self.allowed, self._read = allowed, read
        self.viewport().update()

    def lay_out(self) -> QSize:
        return QSize()

    def width_in_figure(self) -> int:
        return theme().px(150)

    def height_in_figure(self) -> int:
        return theme().px(100)

    def tip_at(self, point: QPoint) -> str:
        return "Each row is a token, and its filled cells are the tokens that it may attend to."

    def paint(self, painter: QPainter) -> None:
        painter.setFont(self.type_of(theme().px(11)))
        room, line, count = self.viewport().size(), painter.fontMetrics().height(), len(self.allowed)
        side = min(room.width(), room.height()) - line - 1
        box = QRect((room.width() - side + line) // 2, line, side, side)
        draw_cells(painter, box, heat_image(0.7 * self.allowed))
        painter.setPen(QColor(theme().colours.panel))
        for edge in (
            round(side * index / count)
            for index in range(1, count)
            if side > 4 * count or index == self._read
        ):
            painter.drawLine(box.left(), line + edge, box.right(), line + edge)
            painter.drawLine(box.left() + edge, line, box.left() + edge, box.bottom())
        painter.setPen(QColor(theme().colours.muted))
        painter.drawRect(box)
        across = "to: encoder | decoder" if self._read < count else "may attend to"
        draw_elided(painter, QRect(line, 0, room.width() - line, line), CENTRED, across)
        draw_upwards(painter, QRect(box.left() - line, line, line, side), CENTRED, "token")


class ObjectiveCard(Card):
    def __init__(self, spec: ObjectiveSpec) -> None:
        self.seen = TokenStrip(f"What {spec.title} sees", None)
        self.written = TokenStrip("What the decoder writes", None)
        self.attention, self.verdict = AttentionMask(f"{spec.title}'s attention mask"), label(role="warning")
        described(
            self.verdict, "The pair's label", "Whether B really follows A. The model must tell, from [CLS]."
        )
        self._writes = ElidedLabel("The decoder must write:", "small")
        about = label(spec.about, "small", wrap=True)
        about.setMinimumWidth(1)
        tokens = column(self.seen, self._writes, self.written, spacing=2)
        tokens.setStretchFactor(self.seen, 3)
        tokens.setStretchFactor(self.written, 2)
        body = shares((tokens, 7), (self.attention, 2), across=False)
        super().__init__(row(label(spec.title, "heading"), None, self.verdict), about, body, stretch=body)

    def show_sketch(self, sketch: Sketch) -> None:
        self.seen.set_chips(list(map(_chip, sketch.seen)))
        self.written.set_chips(list(map(_chip, sketch.written)))
        for widget in (self._writes, self.written):
            widget.setVisible(bool(sketch.written))
        self.verdict.setText({True: "IsNext", False: "NotNext", None: ""}[sketch.is_next])
        self.verdict.setVisible(sketch.is_next is not None)
        self.attention.show_mask(sketch.allowed, len(sketch.seen))


class ObjectivesView(LiveView):
    shows = Previewed

    def __init__(self, page: Page, wanted: Callable[[], PreviewRequest | str]) -> None:
        self._wanted = wanted
        self.passage = line_edit("Passage", "Type two sentences.", PASSAGE)
        self.cards = {name: ObjectiveCard(spec) for name, spec in OBJECTIVES.items()}
        key = label("Under a token is what to predict:  → hidden   was: replaced   = kept", "small")
        tools = row(self.passage, key, stretch=self.passage, spacing=12)
        super().__init__(page, shares(*((card, 1) for card in self.cards.values())), tools)
        self.passage.textChanged.connect(self.refresh)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        size = max(14, min(self.width() // theme().px(72), self.height() // theme().px(38)))
        for card in self.cards.values():  # one size for all, so that they can be compared
            for strip in (card.seen, card.written):
                strip.largest_type = size
                strip.refresh()

    def request(self) -> PreviewRequest | str:
        wanted = self._wanted()
        return wanted if isinstance(wanted, str) else replace(wanted, text=self.passage.text())

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Previewed)
        for name, sketch in event.sketches.items():
            self.cards[name].show_sketch(sketch)
