"""The baselines, and whether more labels would help."""

import math
from collections.abc import Callable

from app.widgets.cards import Card, shares
from app.widgets.controls import button, column, label, named, row
from app.widgets.live_view import LiveView
from app.widgets.option_controls import Controls
from app.widgets.page import Page
from app.widgets.plots.interval_plot import IntervalPlot, Measurement
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.table_view import TableView
from core.baselines.results import TASKS_WITH_BASELINES, TITLES, Baselines
from core.baselines.wording import baseline_cells, baseline_headings
from core.jobs.events import Event
from core.lanes import Lane
from core.tasks.spec import metric_scale, metric_title
from core.training.finetuning.settings import Finetuning
from core.training.requests import BaselinesRequest, KeepFrozenRequest

_FROZEN = Series("", 3, symbols=True)


class BaselinesView(LiveView):
    shows, works_unseen = Baselines, True

    def __init__(self, page: Page, split: Callable[[], Finetuning | str]) -> None:
        """`split` gives the data, with the sentence model as its model."""
        self._split, self.baselines = split, Baselines(0, 0)
        self.shots = Controls(BaselinesRequest).whole("shots")
        self.keep_button = button(
            "Keep the frozen model", self._keep, "Save it as a run, to try, predict with and export."
        )
        self.keep_button.setEnabled(False)
        self.tools = row(named(self.shots), None, self.keep_button)
        self.table, self.plot = TableView("Baselines", grows=False), IntervalPlot("Score", "Baseline")
        self.curve = LinePlot("Examples per label", "Score", (0, 1))
        self.verdict = label(role="small", wrap=True)
        self.verdict.setMinimumWidth(1)
        plots = shares((Card(self.plot), 1), (Card(self.curve, self.verdict, stretch=self.curve), 1))
        super().__init__(page, column(self.table, plots, stretch=plots), self.tools, lane=Lane.LONG)
        self._keeping = page.slot()
        self._keeping.finished.connect(page.context.refresh_models)
        self.shots.setKeyboardTracking(False)
        self.shots.valueChanged.connect(lambda: self.refresh())
        self.job.started.connect(lambda: self.keep_button.setEnabled(False))

    def request(self) -> BaselinesRequest | str:
        split = self._split()
        self.shots.setEnabled(isinstance(split, str) or split.task != "regression")
        if not isinstance(split, str) and split.task in TASKS_WITH_BASELINES:
            shots = self.shots.value() * self.shots.isEnabled() or None
            return BaselinesRequest(**vars(split), shots=shots)
        self.keep_button.setEnabled(False)
        return (
            split
            if isinstance(split, str)
            else "There are baselines for classes, several labels and numbers."
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Baselines)
        self.baselines, scored = event, event.baselines
        self.table.show_rows(
            baseline_headings(event), len(scored), lambda at: baseline_cells(scored[at]), wide=4
        )
        self.table.fit_rows(len(TITLES) - 1)  # a run is compared under Result
        metric = next(iter(scored[0].metrics))
        scale = metric_scale(metric)
        measure = metric_title(metric) + " (%)" * (scale > 1)
        found = {
            TITLES[each.name]: Measurement(*(scale * value for value in (each.score, *(each.interval or ()))))
            for each in scored
        }
        self.plot.show_estimates(found, measure)
        self._show_curve(measure, scale, by_label=metric != "pearson")
        self.verdict.setText(f"Scored on {event.validation:,} examples. {event.verdict}")
        self.keep_button.setEnabled(event.head is not None)

    def _show_curve(self, measure: str, scale: int, *, by_label: bool) -> None:
        points, across = self.baselines.curve, "Examples per label" if by_label else "Examples"
        places = [math.log2(each.examples) for each in points]
        scores = [scale * each.score for each in points]
        self.curve.set_labels(f"{across} (frozen)", measure)
        self.curve.show_lines({_FROZEN: (places, scores)})
        ticks = (f"{round(each.examples_a_class, int(each.examples_a_class < 3)):g}" for each in points)
        self.curve.set_ticks("bottom", dict(zip(places, ticks, strict=True)))
        self.curve.set_x_range(min(places, default=0) - 0.3, max(places, default=1) + 0.3)
        self.curve.set_y_range(min(scores, default=0) - 0.02 * scale, max(scores, default=scale))
        rows = [(each.examples, each.examples_a_class, scale * each.score) for each in points]
        self.curve.set_table(("Examples", "Examples per label", measure), rows)

    def _keep(self) -> None:
        assert isinstance(self.baselines.request, BaselinesRequest)
        self.keep_button.setEnabled(False)
        self._keeping.start(KeepFrozenRequest(self.baselines.request, self.baselines))
