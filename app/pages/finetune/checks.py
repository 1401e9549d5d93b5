"""Before training: label balance, lengths, duplicates, leakage and the time that it will take."""

from collections.abc import Callable

import numpy as np

from app.pages.finetune.data_panel import DataPanel
from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import label
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from core.jobs.events import Event
from core.jobs.requests import Request
from core.jobs.wording import counted, duration
from core.training.events import Forecast
from core.training.requests import FinetuneRequest, ForecastRequest

_LENGTHS = Series("", 0)
_MOST_BARS = 100


class ChecksView(LiveView):
    shows = Forecast

    def __init__(self, page: Page, data: DataPanel, request: Callable[[], FinetuneRequest | str]) -> None:
        self._data, self._request = data, request
        self.facts, self.balance = label(wrap=True), ProbabilityBars("Label balance")
        self.lengths = LinePlot("Tokens", "Examples (%)")
        self.lengths.set_series([_LENGTHS])
        self._balance_card = Card(scrolling(self.balance))
        super().__init__(
            page, shares((Card(scrolling(self.facts)), 5), (self._balance_card, 4), (Card(self.lengths), 4))
        )

    def request(self) -> Request | str:
        wanted = self._request()
        return wanted if isinstance(wanted, str) else ForecastRequest(wanted)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Forecast)
        data = self._data.data
        if data is None:
            return
        lengths = np.array(event.lengths)
        over, divided = float((lengths > event.max_length).mean()), self._data.spec.long_texts != "cut"
        lost = float((lengths - event.max_length).clip(0).sum() / max(1, lengths.sum()))
        skipped = len(data.table.rows) - len(data.examples) if data.table else 0
        lines = [
            f"About {duration(event.seconds)} "
            + (f"for {counted(event.steps, 'step')}." if event.steps else "in all."),
            f"{event.training:,} examples to train on, {event.validation:,} held out.",
            f"{over:.1%} have over {event.max_length} tokens"
            + (
                "."
                if not over
                else ", and are divided."
                if divided
                else f"; {lost:.1%} of all tokens are cut."
            ),
            f"{counted(event.duplicates, 'duplicate')}"
            + (f", {event.conflicts:,} with another target." if event.conflicts else "."),
            f"{event.leaked:,} in both training and validation.",
            f"{counted(skipped, 'row')} skipped.",
        ]
        self.facts.setText("\n".join(lines))
        counts = sorted(data.label_counts.items(), key=lambda pair: -pair[1])
        self.balance.set_bars(
            [
                Bar(name, count / counts[0][1], value=f"{count:,}", number=count)
                for name, count in counts[:_MOST_BARS]
            ]
        )
        self._balance_card.setVisible(bool(counts))
        heights, edges = np.histogram(lengths, min(24, int(np.ptp(lengths)) + 1))
        percents = (100 * heights / len(lengths)).tolist()
        outline = np.repeat([0, *percents, 0], 2)[1:-1]
        self.lengths.set_points(_LENGTHS, np.repeat(edges, 2).tolist(), outline.tolist())
        bins = zip(edges[:-1].tolist(), edges[1:].tolist(), percents, strict=True)
        self.lengths.set_table(("Tokens from", "Tokens to", "Examples (%)"), list(bins))
        self.lengths.set_x_range(0, float(edges[-1]))
        self.lengths.mark_x(event.max_length)
