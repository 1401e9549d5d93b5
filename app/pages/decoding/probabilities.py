"""The columns' token probabilities laid over each other, with a person's own continuation."""

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.pages.decoding.board import MAX_COLUMNS, Board
from app.pages.decoding.figures import Figures
from app.pages.decoding.shaded_text import ShadedText
from app.widgets.cards import Card, shares
from app.widgets.controls import as_tooltip, named, row, whole_number
from app.widgets.live_view import LiveView
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.text.text_box import TextBox
from core.decoding.requests import ScoreRequest
from core.decoding.results import Continuation, Scored
from core.jobs.events import Event
from core.models.sources.catalogue import model_title

_REDRAW_MILLISECONDS = 600  # painting takes a core away from the model


class OwnText(LiveView):
    def __init__(self, board: Board, smoothing: QWidget) -> None:
        self._board = board
        self.scored: Continuation | None = None
        self.editor = TextBox("Your continuation", "Paste a person's continuation.", lines=1, max_lines=1)
        self.text, self.figures = ShadedText("Your continuation, shaded"), Figures()
        super().__init__(
            board.page, Card(self.text, self.figures, stretch=self.text), row(named(smoothing)), self.editor
        )
        for signal in (self.editor.edited, board.written, board.chosen):
            signal.connect(self.refresh)

    def request(self) -> ScoreRequest | str:
        asked, text = self._board.current.asked, self.editor.text()
        if asked and text.strip():
            return ScoreRequest(asked, text)
        return "People choose improbable words far more often than greedy or beam search do. Try it."

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Scored)
        self.scored = event.continuation
        self.text.show_continuation(None)
        self.editor.setToolTip(as_tooltip(f"Scored by {event.model}, the chosen column's model."))
        self.text.show_continuation(self.scored)
        self.figures.show_continuation(self.scored)


class ProbabilitiesView(QWidget):
    def __init__(self, board: Board) -> None:
        super().__init__()
        self._board = board
        self.series: list[Series] = []
        self.smoothing = whole_number(
            "Average over", 1, 64, 8, "Single probabilities jump too much to compare."
        )
        self.smoothing.setSuffix(" tokens")
        self.plot, self.own = LinePlot("Token", "Probability (%)", (0, 100)), OwnText(board, self.smoothing)
        self.setLayout(shares((Card(self.plot), 3), (self.own, 1)))
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._timer.timeout.connect(self._redraw)
        for signal in (board.written, board.rearranged, self.own.editor.edited):
            signal.connect(lambda: None if self._timer.isActive() else self._timer.start())
        for signal in (self.smoothing.valueChanged, self.own.answered):
            signal.connect(self._redraw)

    def showEvent(self, event: QShowEvent) -> None:
        self._redraw()

    def _redraw(self) -> None:
        if not self.isVisible():
            return
        columns = self._board.columns
        models = [model_title(each.asked.model) if each.asked else "" for each in columns]
        lines, has_several = {}, len(set(models) - {""}) > 1
        for index, (column, model) in enumerate(zip(columns, models, strict=True)):
            name = column.result_name + f", {model}" * (bool(model) and has_several)
            lines[Series(name, index, symbols=True)] = (
                column.written.log_probabilities if column.written else ()
            )
        if self.own.scored and self.own.results.hint is None:
            lines[Series("Yours", MAX_COLUMNS, symbols=True)] = self.own.scored.log_probabilities
        if list(lines) != self.series:
            self.series = list(lines)
            self.plot.set_series(self.series)
        window = self.smoothing.value()
        self.plot.set_labels("Token" + f" (each point is the mean of the last {window})" * (window > 1))
        self.plot.windows = dict.fromkeys(lines, window)
        for series, values in lines.items():
            steps = np.arange(1, len(values) + 1)
            sums = np.convolve(np.exp([*values, 0]), np.ones(window))[: len(values)]
            self.plot.set_points(series, steps.tolist(), (100 * sums / np.minimum(steps, window)).tolist())
        self.plot.set_x_range(1, max(8, *map(len, lines.values())))
