"""One step of one column: the distribution before and after each filter, under sliders."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from app.engine.lanes import Lane
from app.pages.decoding.board import Board
from app.pages.decoding.options import FILTERS, setting_box, value_of, with_setting
from app.pages.decoding.stage_table import StageTable
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, button, label, row, slider, whole_number
from app.widgets.live_view import LiveView
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from core.decoding.requests import FilterRequest, GenerateRequest, StepRequest
from core.decoding.results import Continuation, Filtered, StepScores
from core.decoding.strategies import OPTIONS, Strategy
from core.jobs.events import Event

_MODEL, _FINAL = Series("model", 0), Series("filtered", 1, symbols=True)
_CURVE_POINTS = 60


class _Dial(QWidget):
    """A slider for speed beside a box for exact values. Top-k's slider is logarithmic, and ends in "off"."""

    moved = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self._counts = name == "top-k"
        self.box = setting_box(name)
        self.slider = slider(OPTIONS[name].caption, OPTIONS[name].tip, 300 if name == "temperature" else 100)
        self.slider.setPageStep(10)
        self.box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(shares((self.slider, 5), (self.box, 4)))
        self.slider.valueChanged.connect(lambda place: self._set(self._value_at(place)))
        self.box.valueChanged.connect(self._on_box)

    def _value_at(self, place: int) -> float:
        return (0 if place == 100 else round(10 ** (place / 25))) if self._counts else place / 100

    def _set(self, value: float) -> None:
        with QSignalBlocker(self.box):
            self.box.setValue(value)  # type: ignore[arg-type]
        self.moved.emit()

    def _on_box(self) -> None:
        value = self.box.value()
        place = (min(99, 25 * math.log10(value)) if value else 100) if self._counts else 100 * value
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(place))
        self.moved.emit()

    def show_value(self, value: float) -> None:
        with QSignalBlocker(self):
            self._set(value)
            self._on_box()


class Inspector(LiveView):
    def __init__(self, board: Board) -> None:
        self._board = board
        self._scores: StepScores | None = None
        self._dialled_for: GenerateRequest | None = None
        self.title = ElidedLabel(role="heading")
        self.step = whole_number("Token", 1, 1, 1, "The step to inspect. You can also click a token.")
        self.step.setPrefix("token ")
        self.reason = ElidedLabel(role="small")
        self.dials = {name: _Dial(name) for name in FILTERS}
        self.table, self.curve = (
            StageTable(),
            LinePlot("Tokens, most probable first", "Mass so far (%)", (0, 100)),
        )
        self.curve.set_series([_MODEL, _FINAL])
        self.curve.set_decades("bottom", ("1", "10", "100", "1k", "10k", "100k"))
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        for index, (name, dial) in enumerate(self.dials.items()):
            grid.addWidget(label(OPTIONS[name].short, "muted"), index, 0)
            grid.addWidget(dial, index, 1)
            dial.moved.connect(self._filter)
        use = button("Use in the column", self._use, "Make the column a sampler with these settings.")
        controls = Card(row(self.title, self.step, stretch=self.title), grid, use, stretch=grid)
        super().__init__(
            board.page,
            shares(
                (controls, 9), (Card(self.reason, self.table, stretch=self.table), 20), (Card(self.curve), 10)
            ),
        )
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
        column, place = self._board.current, self._place()
        if column.asked is None or column.written is None or place < 0:
            return "Click a token to see the choice that was made there."
        self.title.setText(column.result_name)
        self.reason.setText(_reason(column.asked.strategies[0], column.written, place))
        with QSignalBlocker(self.step):
            self.step.setMaximum(len(column.written.ids))
            if self.step.value() != place + 1:
                self.step.setValue(place + 1)
        if self._dialled_for is not column.asked:
            self._dialled_for, strategy = column.asked, column.asked.strategies[0]
            for name, dial in self.dials.items():
                dial.show_value(value_of(strategy if strategy.method == "sample" else Strategy(), name))
        return StepRequest(column.asked, column.written.ids[:place])

    def show_result(self, event: Event) -> None:
        assert isinstance(event, StepScores)
        self._scores = event
        self._filter()

    def _dialled(self, strategy: Strategy) -> Strategy:
        for name, dial in self.dials.items():
            strategy = with_setting(strategy, name, dial.box.value())
        return strategy

    def _filter(self) -> None:
        # Replacing the job at every move would leave a quick drag with no result at all until it stopped.
        self._filter_again = self._filtering.busy
        if self._scores and not self._filtering.busy:
            self._filtering.start(FilterRequest(self._scores, self._dialled(Strategy())).run())

    def _on_filtered(self, event: Event) -> None:
        written = self._board.current.written
        if not isinstance(event, Filtered) or written is None:
            return
        self.table.show_stages(event, written.ids[self._place()])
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
        column = self._board.current
        self._board.remember()
        column.set_strategy(self._dialled(replace(column.strategy, method="sample")))
        self._board.rearranged.emit()


def _reason(strategy: Strategy, written: Continuation, place: int) -> str:
    if place == len(strategy.branch) - 1:
        return "You chose the marked token."
    if written.tree and place < len(written.tree.steps):
        rank = written.tree.path(*written.tree.leader)[place] + 1
        return (
            f"With the marked token this text ranked {rank} in the beam; it won by what followed. See "
            "the tree."
        )
    if strategy.method == "sample":
        return "The marked token was drawn from the last column. Click another to branch."
    return "The marked token was the most probable after penalties. Click another to branch."
