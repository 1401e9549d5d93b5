"""What the objectives really draw, as it approaches what was asked."""

import math
from collections.abc import Callable

from app.widgets.cards import Card, shares
from app.widgets.controls import label
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.table_view import TableView
from core.jobs.events import Event
from core.tasks.objectives.specs import OBJECTIVES
from core.training.pretraining.requests import PreviewRequest, SharesRequest
from core.training.pretraining.results import SharesMeasured

_LENGTH = "span length"
_MEASURES = ("chosen", "masked", "random", "kept", "IsNext", _LENGTH)


def _figure(what: str, value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.2f}" if what == _LENGTH else f"{value:.1%}"


class SharesView(LiveView):
    shows = SharesMeasured

    def __init__(self, page: Page, wanted: Callable[[], PreviewRequest | str]) -> None:
        self._wanted, self._chosen = wanted, 0
        self._latest: SharesMeasured | None = None
        self.table = TableView("Measured shares")
        self.table.setSelectionMode(TableView.SelectionMode.SingleSelection)
        self.plot = LinePlot("Passages drawn", "Share (%)", (0, 100))
        self.lengths = LinePlot("Passages drawn", "Mean span")
        self._heading, self._count = label(role="heading"), label(role="small")
        for plot in (self.plot, self.lengths):
            plot.set_decades("bottom", [f"{10**power:,}" for power in range(4)])
            plot.set_x_range(0, 3.1)  # room for the last label
        plots = shares((Card(self._heading, self.plot, stretch=self.plot), 3), (Card(self.lengths), 2))
        super().__init__(page, shares((Card(self._count, self.table), 2), (plots, 3), across=False))
        self.table.row_chosen.connect(self._on_row)

    def request(self) -> PreviewRequest | str:
        wanted = self._wanted()
        return (
            wanted
            if isinstance(wanted, str)
            else SharesRequest(wanted.corpus, wanted.corruption, draw=wanted.draw)
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, SharesMeasured)
        self._latest, rows = event, []
        for name, spec in OBJECTIVES.items():
            cells = {
                what: f"{_figure(what, values[-1])} ({_figure(what, event.asked[name][what])})"
                for what, values in event.measured[name].items()
            }
            rows.append([spec.title, *(cells.get(what, "") for what in _MEASURES)])
        self._count.setText(
            f"Measured on {event.draws[-1]:,} passages of up to 512 tokens, with what was asked in brackets. "
            "Choose a row to plot it."
        )
        self.table.show_rows(("Objective", *_MEASURES), len(rows), rows.__getitem__, range(1, 7))
        self.table.selectRow(self._chosen)

    def _on_row(self, index: int) -> None:
        self._chosen, event, spec = index, self._latest, list(OBJECTIVES.values())[index]
        assert event
        self._heading.setText(f"{spec.title}: dashed lines are what was asked")
        places = [math.log10(count) for count in event.draws]
        shown = {
            self.plot: [(what, spec.name, what, 100) for what in event.asked[spec.name] if what != _LENGTH],
            self.lengths: [("SpanBERT, words", "spanbert", _LENGTH, 1), ("T5, tokens", "t5", _LENGTH, 1)],
        }
        for plot, curves in shown.items():
            lines = {}
            for colour, (title, name, what, scale) in enumerate(curves):
                lines[Series(title, colour, symbols=True)] = (
                    places,
                    [scale * each for each in event.measured[name][what]],
                )
                lines[Series("", colour, dashed=True, about=f"{title}, as asked")] = (
                    [0.0, 3.0],
                    [scale * event.asked[name][what]] * 2,
                )
            plot.show_lines(lines)
