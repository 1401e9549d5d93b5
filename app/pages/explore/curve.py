"""The estimated score against the labels given, to know when to stop."""

from app.pages.explore.open_texts import OpenTexts
from app.widgets.cards import Card
from app.widgets.controls import label
from app.widgets.live_view import LiveView
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from core.exploring.requests import CurveRequest
from core.exploring.results import LearningCurve
from core.jobs.events import Event
from core.lanes import Lane
from core.tasks.spec import metric_title

_LINES = (
    Series("Estimate", 0, symbols=True),
    Series("95% interval", 0, dashed=True, about="Lower end"),
    Series("", 0, dashed=True, about="Upper end"),
)


class CurveView(LiveView):
    shows = LearningCurve

    def __init__(self, texts: OpenTexts) -> None:
        self._texts = texts
        self.plot, self.verdict = LinePlot("Labels given", "Estimated score (%)", (0, 100)), label(wrap=True)
        self.curve = LearningCurve([], 0, 0)
        super().__init__(texts.page, Card(self.plot, self.verdict, stretch=self.plot), lane=Lane.LONG)
        texts.opened.connect(self.start_over)
        texts.changed.connect(self.run_when_free)

    def request(self) -> CurveRequest | str:
        return self._texts.ask(CurveRequest)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, LearningCurve)
        self.curve, counts = event, [count for count, _ in event.points]
        rows = [(each.value, *(each.interval or [each.value] * 2)) for _, each in event.points]
        self.plot.show_lines(
            {line: (counts, [100 * own[at] for own in rows]) for at, line in enumerate(_LINES)}
        )
        self.plot.set_x_range(0, max([100, *counts]))
        if event.points:
            self.plot.set_labels("Labels given", f"{metric_title(event.points[-1][1].metric)} (%)")
        self.verdict.setText(event.verdict)
