"""A run's score on new data, its verdict, and the candidates that it was compared with."""

from PySide6.QtGui import QResizeEvent

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, column, finding, label
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.interval_plot import IntervalPlot, Measurement
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.baselines.wording import candidate_cells
from core.jobs.events import Event
from core.jobs.requests import Request
from core.models.sources.catalogue import model_title
from core.tasks.spec import metric_scale, metric_title
from core.training.library import Assessed, ReadAssessmentRequest

NO_MODEL = "Train a model, or choose a trained one."
_TIP = "In the comparison, where all had the same examples. The score above is found apart, and can differ."


class ResultView(LiveView):
    shows = Assessed

    def __init__(self, page: Page, trained: ModelPicker) -> None:
        self._trained = trained
        self.score, self.verdict = finding(), label(wrap=True)
        for each in (self.score, self.verdict):
            each.setMinimumWidth(1)
        self.run_name = ElidedLabel(role="small")
        self.table, self.plot = TableView("Candidates", grows=False), IntervalPlot("Score", "Candidate")
        self._plot_card, self._has_plot = Card(self.plot), False
        layout = column(
            Card(self.score, self.verdict, self.run_name),
            self.table,
            self._plot_card,
            stretch=self._plot_card,
            spacing=4,
        )
        layout.addStretch(0)
        super().__init__(page, layout)

    def request(self) -> Request | str:
        return ReadAssessmentRequest(self._trained.model) if self._trained.model else NO_MODEL

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Assessed)
        estimate, candidates = event.estimate, event.candidates
        self.score.setText(str(estimate) if estimate else "No score for new data")
        self.verdict.setText(event.verdict)
        self.run_name.setText(f"Run: {model_title(self._trained.name)}")
        self._has_plot = bool(estimate) and len(candidates) > 1
        self.table.setVisible(self._has_plot)
        if estimate:
            metric, scale = estimate.metric, metric_scale(estimate.metric)
            names = ("Candidate", f"{metric_title(metric)}, compared", "Time to fit", "Size", "")
            tips = [_TIP] * len(candidates)
            self.table.show_rows(
                names, len(candidates), lambda at: candidate_cells(candidates[at], metric), 0, tips
            )
            self.table.fit_rows(len(candidates))
            found = {
                each.name: Measurement(*(scale * end for end in (each.value, *(each.interval or ()))))
                for each in candidates
            }
            self.plot.show_estimates(found, metric_title(metric) + " (%)" * (scale > 1))
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        self._plot_card.setVisible(self._has_plot and self.window().height() >= theme().px(900))
