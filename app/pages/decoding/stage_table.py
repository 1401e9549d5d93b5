"""One step's whole vocabulary, with each token's probability after each filter."""

import math

import numpy as np
from PySide6.QtCore import QPoint, QRect, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QKeyEvent, QMouseEvent, QPainter

from app.widgets.painted_view import ACTIVATING, ARROWS, CENTRED, TO_LEFT, TO_RIGHT, PaintedView, draw_elided
from app.widgets.table_view import Table
from app.widgets.theme import shade, theme
from core.decoding.results import Filtered, Stage
from core.jobs.wording import percent

_HEADER = ("", "tokens kept", "mass removed", "entropy, bits")


def header_of(stage: Stage) -> tuple[str, ...]:
    return (
        stage.name,
        f"{stage.kept:,}",
        percent(stage.removed) if stage.removed else "–",
        f"{stage.entropy:.2f}",
    )


class StageTable(PaintedView):
    activated = Signal(int)  # a token id

    def __init__(self) -> None:
        super().__init__("Candidates at this step")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.filtered: Filtered | None = None
        self._taken = 0  # the rank of the token that the column took
        self._current: int | None = None
        self._size = self._pitch = self._line = 1

    def show_stages(self, filtered: Filtered, taken_id: int) -> None:
        other_step = self.filtered is None or self.filtered.scores is not filtered.scores
        self.filtered, self._taken = filtered, int((filtered.scores.order == taken_id).argmax())
        self.refresh()
        if other_step:
            self._current = None
            self.verticalScrollBar().setValue(0)

    def as_table(self) -> Table:
        """The whole vocabulary. A token that was cut has an empty cell."""
        if self.filtered is None:
            return (), ()
        scores, stages = self.filtered.scores, self.filtered.stages
        rows = zip(scores.order.tolist(), *(stage.probabilities.tolist() for stage in stages), strict=True)
        names = ("id", "token", *(stage.name for stage in stages))
        return names, (
            (token, scores.labels[token], *("" if math.isnan(x) else x for x in own)) for token, *own in rows
        )

    def show_rank(self, rank: int) -> None:
        self.reveal(self.row_box(rank).adjusted(0, 0, 0, 2 * self._pitch), self._body())

    def lay_out(self) -> QSize:
        px, room = theme().px, self.viewport().size()
        self._size = max(px(13), min(room.height() // 18, room.width() // 34, px(22)))
        while self._size > px(9) and not self._headers_fit():
            self._size -= 1
        self._line = QFontMetrics(self.type_of(self._size)).height() - 2
        self._pitch = self._line + px(3)
        return QSize(
            0, self._body().top() + self._pitch * (len(self.filtered.scores.order) if self.filtered else 0)
        )

    def width_in_figure(self) -> int:
        return theme().px(340)

    def grid(self) -> tuple[QPoint, QSizeF]:
        return self._body().topLeft(), QSizeF(0, self._pitch)

    def _headers_fit(self) -> bool:
        stages = self.filtered.stages if self.filtered else ()
        metrics = QFontMetrics(self.type_of(self._size))
        cells = self._cells(self.viewport().rect(), max(1, len(stages)))
        return all(metrics.horizontalAdvance(stage.name) <= cells[1].width() for stage in stages)

    def taken_box(self) -> QRect:
        """The chosen token's row. It stays at the edge when its own place is scrolled out of sight."""
        box, body = self.row_box(self._taken), self._body()
        box.moveTop(max(body.top(), min(box.top(), body.bottom() + 1 - box.height())))
        return box

    def _body(self) -> QRect:
        return self.viewport().rect().adjusted(0, len(_HEADER) * self._line + 4, 0, 0)

    def row_box(self, rank: int) -> QRect:
        return QRect(
            0,
            self._body().top() + rank * self._pitch - self.scrolled.y(),
            self.viewport().width(),
            self._pitch,
        )

    def _cells(self, line: QRect, count: int) -> list[QRect]:
        """The label's, and one for each stage."""
        first = max(line.width() // (1 + count), self._size * 9)
        width = (line.width() - first) // count
        rest = (
            QRect(first + index * width, line.top(), width - 3, line.height() - 1) for index in range(count)
        )
        return [QRect(0, line.top(), first - 4, line.height()), *rest]

    def paint(self, painter: QPainter) -> None:
        if self.filtered is None:
            return
        colours, stages, body = theme().colours, self.filtered.stages, self._body()
        for line, texts in enumerate(zip(_HEADER, *map(header_of, stages), strict=True)):
            painter.setFont(self.type_of(self._size))
            painter.setPen(QColor(colours.muted if line else colours.text))
            cells = self._cells(QRect(0, line * self._line, body.width(), self._line), len(stages))
            for index, (cell, text) in enumerate(zip(cells, texts, strict=True)):
                # The lines are set close, and a box of that height would cut the tails off p and y.
                draw_elided(painter, cell.adjusted(0, -2, 0, 2), CENTRED if index else TO_RIGHT, text)
        painter.setClipRect(body)
        first = self.scrolled.y() // self._pitch
        for rank in range(
            first, min(first + body.height() // self._pitch + 2, len(self.filtered.scores.order))
        ):
            self._paint_row(painter, self.filtered, rank, self.row_box(rank))
        self._paint_row(painter, self.filtered, self._taken, self.taken_box())

    def _paint_row(self, painter: QPainter, filtered: Filtered, rank: int, box: QRect) -> None:
        colours = theme().colours
        if rank == self._current or rank == self._taken:
            painter.fillRect(box, QColor(colours.panel))
            painter.fillRect(
                box, QColor(colours.accent_soft if rank == self._current else colours.warning_soft)
            )
        name, *cells = self._cells(box, len(filtered.stages))
        painter.setFont(self.type_of(self._size, bold=rank == self._taken))
        painter.setPen(QColor(colours.text))
        label = filtered.scores.labels[filtered.scores.order[rank]]
        draw_elided(painter, name, TO_LEFT, f"{rank + 1:,}  {label}{' ◂' if rank == self._taken else ''}")
        for cell, stage in zip(cells, filtered.stages, strict=True):
            probability = float(stage.probabilities[rank])
            if not math.isnan(probability):
                painter.fillRect(cell, QColor(colours.raised))
                painter.fillRect(
                    QRect(cell.topLeft(), QSize(round(cell.width() * probability), cell.height())), shade(1)
                )
            painter.setPen(QColor(colours.muted if math.isnan(probability) else colours.text))
            painter.drawText(
                cell.adjusted(0, 0, -4, 0),
                TO_RIGHT,
                "cut" if math.isnan(probability) else percent(probability),
            )

    def _rank_at(self, point: QPoint | None) -> int | None:
        if self.filtered is None or point is None or not self._body().contains(point):
            return None
        if self.taken_box().contains(point):
            return self._taken
        rank = (point.y() - self._body().top() + self.scrolled.y()) // self._pitch
        return rank if rank < len(self.filtered.scores.order) else None

    def hover(self, point: QPoint | None) -> None:
        self._current = self._rank_at(point)
        self.viewport().update()

    def tip_at(self, point: QPoint) -> str:
        if self._rank_at(point) is None:
            return (
                "Click a filter to scroll to the last token that it keeps, or the corner for the one taken."
            )
        return "Click to branch: a new column goes on from this token."

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if self.filtered is None or event.button() != Qt.MouseButton.LeftButton:
            return
        if (rank := self._rank_at(point)) is not None:
            self.activated.emit(int(self.filtered.scores.order[rank]))
            return
        cells = self._cells(self.viewport().rect(), len(self.filtered.stages))
        ranks = [
            self._taken,
            *(
                int(np.flatnonzero(~np.isnan(stage.probabilities)).max(initial=0))
                for stage in self.filtered.stages
            ),
        ]
        for cell, rank in zip(cells, ranks, strict=True):
            if cell.contains(point):
                self.show_rank(rank)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """One branch is enough."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        down = ARROWS.get(event.key(), (0, 0))[0]
        if self.filtered and down:
            rank = 0 if self._current is None else self._current + down
            self._current = min(max(rank, 0), len(self.filtered.scores.order) - 1)
            self.show_rank(self._current)
        elif self.filtered and self._current is not None and event.key() in ACTIVATING:
            self.activated.emit(int(self.filtered.scores.order[self._current]))
        else:
            super().keyPressEvent(event)
