"""One step of one column: the distribution before and after each filter, under sliders."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QGridLayout

from app.pages.decoding import reasons
from app.pages.decoding.board import Board
from app.pages.decoding.dial import Dial
from app.pages.decoding.stage_table import StageTable
from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import IN_FIGURES, ElidedLabel, button, column, holder, label, row, whole_number
from app.widgets.live_view import LiveView
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.table_view import TableView
from core.decoding.requests import FilterRequest, GenerateRequest, StepRequest
from core.decoding.results import Continuation, Filtered, StepScores
from core.decoding.strategies import FILTERS, OPTIONS, SAMPLING, Strategy
from core.jobs.events import Event
from core.lanes import Lane

_MODEL, _FINAL = Series("model", 0), Series("filtered", 1, symbols=True)
_CURVE_POINTS = 60


class Inspector(LiveView):
    def __init__(self, board: Board) -> None:
        self._board = board
        self._scores: StepScores | None = None
        self._filtered: Filtered | None = None
        self._dialled_for: GenerateRequest | None = None
        self.title, self.sentence = label(role="muted"), ElidedLabel(role="lead")
        self.sentence.setProperty(IN_FIGURES, True)
        self.weighed = TableView("What the strategy weighed", grows=False)
        self._own_dials: Strategy | None = None
        self.step = whole_number("Token", 1, 1, 1, "The step to inspect. You can also click a token.")
        self.step.setPrefix("token ")
        self.reason = ElidedLabel(role="muted")
        self.dials = {name: Dial(name) for name in FILTERS}
        self.table = StageTable()
        self.curve = LinePlot("Tokens, most probable first", "Mass so far (%)", (0, 100))
        self.curve.set_series([_MODEL, _FINAL])
        self.curve.set_decades("bottom", ("1", "10", "100", "1k", "10k", "100k"))
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        grid.setContentsMargins(0, 0, 4, 0)
        grid.setColumnStretch(1, 1)
        for index, (name, dial) in enumerate(self.dials.items()):
            grid.addWidget(label(OPTIONS[name].short, "muted"), index, 0)
            grid.addWidget(dial, index, 1)
            dial.moved.connect(self._filter)
        self._dial_area = scrolling(holder(grid))
        use = button("Use in the column", self._use, "Make the column a sampler with these settings.")
        self._controls = Card(self._dial_area, use, stretch=self._dial_area)
        self._curve_card = Card(self.curve)
        body = shares(
            (self._controls, 11), (Card(self.table), 18), (self._curve_card, 10), (self.weighed, 21)
        )
        self.weighed.hide()
        words = column(self.sentence, self.reason, spacing=0)
        top = row(words, self.title, self.step, stretch=words)
        super().__init__(board.page, column(top, body, stretch=body, spacing=4))
        # Not on the interactive lane, where it would wait for each step of any column that is still writing.
        self._filtering = board.page.slot(Lane.DOWNLOADS)
        self._filtering.received.connect(self._on_filtered)
        self._filter_again = False
        self._filtering.ended.connect(lambda: self._filter() if self._filter_again else None)
        for signal in (board.chosen, board.written):
            signal.connect(self.refresh)
        self.step.valueChanged.connect(lambda number: board.choose(board.current, number - 1))
        self.table.activated.connect(self._branch)

    def _place(self) -> int:
        written = self._board.current.written
        return min(self._board.step, len(written.ids) - 1) if written else -1

    def request(self) -> StepRequest | str:
        chosen, place = self._board.current, self._place()
        if chosen.asked is None or chosen.written is None or place < 0:
            return "Click a token to see the choice that was made there."
        wanted = StepRequest(chosen.asked, chosen.written.ids[:place])
        if wanted != self.asked:
            self._scores = self._filtered = None
        self.title.setText(chosen.result_name)
        with QSignalBlocker(self.step):
            self.step.setMaximum(len(chosen.written.ids))
            if self.step.value() != place + 1:
                self.step.setValue(place + 1)
        if self._dialled_for is not chosen.asked:
            self._dialled_for, strategy = chosen.asked, chosen.asked.strategies[0]
            for name, dial in self.dials.items():
                dial.show_value((strategy if strategy.method in SAMPLING else Strategy()).value_of(name))
            self._own_dials = self._dialled(Strategy())
            shown = next((name for name in reversed(FILTERS) if name in strategy.settings()), FILTERS[0])
            self._dial_area.ensureWidgetVisible(self.dials[shown], 0, 0)
        self._show_reason(chosen.asked.strategies[0], chosen.written, place)
        return wanted

    def _show_reason(self, strategy: Strategy, written: Continuation, place: int) -> None:
        self.reason.setText(reasons.detail(strategy, written, place))
        found = reasons.weighed(strategy, written, place)
        for widget in (self._controls, self._curve_card):
            widget.setVisible(not found)
        self.weighed.setVisible(bool(found))
        if found:
            if list(found.rows) != self.weighed.rows():
                self.weighed.show_rows(found.names, len(found.rows), found.rows.__getitem__, found.wide)
            self.weighed.mark_row(found.chosen)
        self._show_token()

    def _show_token(self) -> None:
        """The token may change while its step stays the same, as a beam changes its mind."""
        chosen, place, filtered = self._board.current, self._place(), self._filtered
        if filtered and chosen.asked and chosen.written and place >= 0:
            self.table.show_stages(filtered, chosen.written.ids[place])
            altered = self._dialled(Strategy()) != self._own_dials
            self.sentence.setText(
                reasons.lead(chosen.asked.strategies[0], chosen.written, place, filtered, altered=altered)
            )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, StepScores)
        self._scores = event
        self._filter()

    def _dialled(self, strategy: Strategy) -> Strategy:
        for name, dial in self.dials.items():
            strategy = strategy.with_setting(name, dial.box.value())
        return strategy

    def _filter(self) -> None:
        # Replacing the job at every move would leave a quick drag with no result at all until it stopped.
        self._filter_again = self._filtering.busy
        if self._scores and not self._filtering.busy:
            self._filtering.start(FilterRequest(self._scores, self._dialled(Strategy())))

    def _on_filtered(self, event: Event) -> None:
        asked = self._filtering.answered
        if not (
            isinstance(event, Filtered) and isinstance(asked, FilterRequest) and asked.scores is self._scores
        ):
            return
        self._filtered = replace(event, scores=asked.scores)
        self._show_token()
        first, last = event.stages[0], event.stages[-1]
        for series, stage in ((_MODEL, first), (_FINAL, last)):
            counts = np.unique(np.geomspace(1, max(1, stage.kept), _CURVE_POINTS).round().astype(int))[
                : stage.kept
            ]
            self.curve.set_points(
                series, np.log10(counts).tolist(), (100 * stage.cumulative[counts - 1]).tolist()
            )
        self.curve.set_x_range(0, math.log10(max(10, first.kept)))
        self.curve.mark_x(math.log10(max(1, last.kept)))

    def _branch(self, token: int) -> None:
        current = self.table.filtered is not None and self.table.filtered.scores is self._scores
        if current and not self.job.busy:
            self._board.branch(self._board.current, self._place(), token)

    def _use(self) -> None:
        chosen = self._board.current
        self._board.remember()
        chosen.set_strategy(self._dialled(chosen.strategy.with_method("sample")))
        self._board.rearranged.emit()
