"""A distribution as bars by rank, and below it a band for each strategy over the tokens that it keeps."""

from collections.abc import Sequence
from itertools import pairwise

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from app.widgets.painted_view import CENTRED, TO_LEFT, TO_RIGHT, PaintedView, draw_elided
from app.widgets.table_view import Table
from app.widgets.theme import shade, theme
from core.decoding.results import Kept, NextToken
from core.jobs.wording import percent

_HEADER = 3  # lines
_NAMES, _TOTALS = "Token, or ranks", "Kept · mass"


def _total(kept: Kept) -> str:
    return f"{kept.count:,} · {percent(kept.mass)}"


class KeptChart(PaintedView):
    def __init__(self) -> None:
        super().__init__("What each strategy keeps of one distribution")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.compared: NextToken | None = None
        self.names: Sequence[str] = ()
        self._pitch = self._size = 1
        self._sides = (0, 0)  # the widths of the names and of the totals

    def show_step(self, compared: NextToken, names: Sequence[str]) -> None:
        self.compared, self.names = compared, names
        self.refresh()

    def _bands(self) -> list[str]:
        assert self.compared
        return [
            label if end - start == 1 else f"{start + 1}–{end}" if end < 1000 else f"to {end:,}"
            for (start, end), label in zip(pairwise(self.compared.edges), self.compared.labels, strict=True)
        ]

    def as_table(self) -> Table:
        """A cell has a draw's chance of falling in that band, and is empty for a search."""
        if self.compared is None:
            return (), ()
        bands, found = self._bands(), self.compared
        rows: list[Sequence[str | float]] = [("The model", found.edges[-1], 1.0, *found.masses)]
        rows += [
            (name, each.count, each.mass, *(each.chances or [""] * len(bands)))
            for name, each in zip(self.names, found.kept, strict=True)
        ]
        return ("Strategy", "Tokens kept", "Mass kept", *bands), rows

    def lay_out(self) -> QSize:
        px, lines, room = theme().px, _HEADER + len(self.names), self.viewport().size()
        self._pitch = max(px(14), min(room.height() // lines, px(44)))
        self._size = max(px(11), min(self._pitch * 3 // 4, room.width() // 84))
        width_of = QFontMetrics(self.type_of(self._size, bold=True)).horizontalAdvance
        totals = map(_total, self.compared.kept if self.compared else ())
        self._sides = (
            min(max(map(width_of, [_NAMES, *self.names])), room.width() // 5) + px(6),
            max(map(width_of, [_TOTALS, *totals])) + px(6),
        )
        return QSize(0, lines * self._pitch)

    def width_in_figure(self) -> int:
        return theme().px(940)

    def _cells(self, line: int, lines: int = 1) -> list[QRect]:
        """The name's, one for each band, and the total's."""
        count, side = len(self.compared.masses) if self.compared else 1, self._sides[0]
        width = (self.viewport().width() - side - self._sides[1]) // count
        top = line * self._pitch - self.scrolled.y()
        edges = [0, *(side + index * width for index in range(count + 1)), self.viewport().width()]
        return [QRect(left, top, right - left, lines * self._pitch - 1) for left, right in pairwise(edges)]

    def paint(self, painter: QPainter) -> None:
        if (found := self.compared) is None:
            return
        colours = theme().colours
        painter.setFont(self.type_of(self._size))
        name, *cells, _ = self._cells(0, _HEADER - 1)
        painter.setPen(QColor(colours.text))
        draw_elided(painter, name, TO_LEFT, "The model's p")
        for cell, mass in zip(cells, found.masses, strict=True):
            line = painter.fontMetrics().height()
            top = cell.height() - round((cell.height() - line) * mass / max(found.masses))
            painter.fillRect(cell.adjusted(2, top, -2, 0), shade(1))
            painter.drawText(
                QRect(cell.left(), cell.top() + top - line, cell.width(), line), CENTRED, percent(mass)
            )
        painter.setFont(self.type_of(self._size, bold=True))
        for cell, text in zip(self._cells(_HEADER - 1), [_NAMES, *self._bands(), _TOTALS], strict=True):
            draw_elided(painter, cell, TO_LEFT if not cell.left() else CENTRED, text)
        painter.setFont(self.type_of(self._size))
        for line, (caption, kept) in enumerate(zip(self.names, found.kept, strict=True), _HEADER):
            self._paint_row(painter, self._cells(line), caption, kept, found.edges)

    def _paint_row(
        self, painter: QPainter, boxes: Sequence[QRect], caption: str, kept: Kept, edges: Sequence[int]
    ) -> None:
        name, *cells, total = boxes
        draw_elided(painter, name, TO_LEFT, caption)
        draw_elided(painter, total, TO_RIGHT, _total(kept))
        for index, (cell, count, (start, end)) in enumerate(
            zip(cells, kept.counts, pairwise(edges), strict=True)
        ):
            painter.fillRect(cell, QColor(theme().colours.raised))
            if count:
                width = max(2, cell.width() * count // (end - start))
                painter.fillRect(QRect(cell.topLeft(), QSize(width, cell.height())), shade(0.7))
                painter.drawText(cell, CENTRED, percent(kept.chances[index]) if kept.chances else "weighed")

    def tip_at(self, point: QPoint) -> str:
        line = (point.y() + self.scrolled.y()) // self._pitch - _HEADER
        if self.compared is None or not 0 <= line < len(self.names):
            return "The most probable tokens one by one, and then the others in bands of rank."
        kept = self.compared.kept[line]
        return (
            f"{self.names[line]} keeps {kept.count:,} of {self.compared.edges[-1]:,} tokens, which hold "
            f"{percent(kept.mass)} of the model's probability.\n"
            "A cell is filled as far as its tokens are kept. Its figure is their chance in a draw."
        )
