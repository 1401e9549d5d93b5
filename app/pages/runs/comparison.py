"""The chosen runs' curves laid over each other, and their settings side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from app.widgets.cards import Card, shares
from app.widgets.controls import check_box, choice, column, label, row, set_options, shortened
from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.plots.plot import Series
from app.widgets.table_view import TableView
from app.widgets.training.history import NOISY, TRAINING_LOSS, VALIDATION_LOSS, CurveTools, History
from app.widgets.training.run_notes import RunNotes
from core.training.library import RunSummary

_ALWAYS = [TRAINING_LOSS, VALIDATION_LOSS, "Learning rate", "Gradient norm"]


class Comparison(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._runs: Mapping[int, RunSummary] = {}  # by their numbers in the list
        self._histories: Mapping[Path, History] = {}
        self.series: list[Series] = []
        self.plot = CurvePlot(TRAINING_LOSS)
        self.table = TableView("Settings of the chosen runs", grows=False)
        self.which, self.tools = choice("Curve", _ALWAYS, "What is plotted."), CurveTools(self.plot)
        self.differences = check_box("Only differences", "Hide the settings that all the chosen runs share.")
        self.differences.setChecked(True)
        curves = Card(row(self.which, None, self.tools), self.plot, stretch=self.plot)
        self.notes = RunNotes()
        settings = Card(
            row(label("Settings", "heading"), None, self.notes.button, self.differences), self.table
        )
        self.setLayout(column(both := shares((curves, 3), (settings, 2)), self.notes.list, stretch=both))
        self.which.activated.connect(self.plot.show_all)
        for signal in (self.which.activated, self.tools.changed):
            signal.connect(self._draw)
        self.differences.toggled.connect(self._list_settings)

    def show_runs(self, runs: Mapping[int, RunSummary], histories: Mapping[Path, History]) -> None:
        changed = {number: run.settings for number, run in runs.items()} != {
            n: run.settings for n, run in self._runs.items()
        }
        self._runs, self._histories = runs, histories
        self.notes.show_notes(
            [f"Run {number}: " * (len(runs) > 1) + note for number, run in runs.items() for note in run.notes]
        )
        metrics = dict.fromkeys(
            title for history in histories.values() for title in history.metrics + history.parts
        )
        set_options(self.which, [*_ALWAYS, *metrics])
        self._draw()
        if changed:
            self._list_settings()

    def _draw(self) -> None:
        title = self.which.currentText()
        noisy = title in NOISY or any(title in history.parts for history in self._histories.values())
        shown = {
            Series(
                f"{number}. {shortened(self, run.name, 220)}",
                index,
                symbols=not noisy,
                about=f"{number}. {run.name}",
            ): self._histories[run.folder]
            for index, (number, run) in enumerate(self._runs.items())
            if run.folder in self._histories
        }
        if list(shown) != self.series:
            self.series = list(shown)
            self.plot.set_series(self.series)
        last = max(
            [1, *(step for history in shown.values() for step in history.curve(TRAINING_LOSS)[0][-1:])]
        )
        self.plot.set_y_label(title)
        self.plot.set_last_step(last)
        window = self.tools.window_for(int(last)) if noisy else 1
        self.plot.windows = dict.fromkeys(shown, window)
        for series, history in shown.items():
            self.plot.set_points(series, *history.curve(title, window))

    def _list_settings(self) -> None:
        columns = [dict(run.settings) for run in self._runs.values()]
        rows: list[Sequence[str]] = [
            (name, *(each.get(name, "–") for each in columns))
            for name in dict.fromkeys(name for each in columns for name in each)
        ]
        if self.differences.isChecked() and len(columns) > 1:
            rows = [cells for cells in rows if len(set(cells[1:])) > 1 and cells[0] != "folder"]
        self.table.show_rows(
            ("Setting", *(f"Run {number}" for number in self._runs)),
            len(rows),
            rows.__getitem__,
            wide=len(columns),
        )
