"""Linear probes by layer, beside their control, and one text followed through them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from PySide6.QtWidgets import QWidget

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, column, label, named, shortened
from app.widgets.live_view import LiveView
from app.widgets.option_controls import Controls
from app.widgets.page import Page
from app.widgets.plots.heat_map import HeatMap, Matrix
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from core.jobs.events import Event
from core.jobs.requests import Request
from core.jobs.wording import counted
from core.lanes import Lane
from core.representations.requests import FollowRequest, ProbeLayersRequest
from core.representations.results import Followed, LayersProbed
from core.tasks.spec import metric_title

LAYER_AXIS = "Layer (0: the embeddings)"
_EXAMPLE = "They can book a table, and read a book."


class ProbeCurves(LiveView):
    shows, works_unseen = LayersProbed, True

    def __init__(self, page: Page, ask: Callable[[], Request | str], *, has_sentence: bool = True) -> None:
        self._ask = ask
        self.probed: LayersProbed | None = None
        self.plot = LinePlot(LAYER_AXIS, "Score (%)", (0, 100))
        self.sentence = label(role="heading", wrap=True)
        self.sentence.setMinimumWidth(1)
        self._has_sentence = has_sentence
        super().__init__(page, Card(self.sentence, self.plot, stretch=self.plot), lane=Lane.LONG)

    def request(self) -> Request | str:
        return self._ask()

    def show_result(self, event: Event) -> None:
        assert isinstance(event, LayersProbed)
        self.probed, metric = event, event.metric
        lines, controls = dict[Series, list[float]](), dict[tuple[float, ...], Series]()
        for colour, own in enumerate(event.models):
            name = shortened(self, own.model, 170)
            lines[Series(name, colour, symbols=True, about=own.model)] = [
                100 * each.metrics[metric] for each in own.layers
            ]
            if control := tuple(100 * each.control[metric] for each in own.layers if each.control):
                whose = f" ({name})" * bool(controls)
                controls.setdefault(control, Series(f"random weights{whose}", colour, dashed=True))
        lines |= {series: list(values) for values, series in controls.items()}
        self.plot.set_labels(LAYER_AXIS, f"{metric_title(metric)} (%)")
        self.plot.show_lines({series: (range(len(values)), values) for series, values in lines.items()})
        self.plot.set_x_range(0, max(1, *(len(values) - 1 for values in lines.values())))
        self.plot.set_y_range(
            max(0, min(map(min, lines.values())) - 3), min(100, max(map(max, lines.values())) + 3)
        )
        brief = f"Probes, scored on {counted(event.validation_examples, 'example')}"
        said = event.sentence if self._has_sentence else brief
        self.sentence.setText(said if event.complete else "Fitting a probe for each layer…")


class FollowView(LiveView):
    def __init__(self, curves: ProbeCurves) -> None:
        self._curves = curves
        self.text = Controls(ProbeLayersRequest).line("text", _EXAMPLE)
        self.labels = HeatMap("Labels by layer")
        legend = ElidedLabel("Shaded: the label differs from that of the layer before.", "small")
        super().__init__(curves.page, Card(self.labels, legend, stretch=self.labels), named(self.text))
        for signal in (self.text.textChanged, curves.answered, curves.job.started, curves.job.ended):
            signal.connect(self.refresh)

    def request(self) -> Request | str:
        asked, probed = self._curves.asked, self._curves.probed
        if not (
            isinstance(asked, ProbeLayersRequest) and probed and probed.probes and probed.request == asked
        ):
            return "Once the probes are fitted, they label this text at every layer."
        if not self.text.text().strip():
            return "Type a text to follow through the layers."
        return FollowRequest(asked.model, probed.probes, self.text.text(), asked.compute)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Followed)
        labels = event.labels
        differs = np.array([np.not_equal(own, before) for before, own in pairwise([labels[0], *labels])])
        self.labels.set_matrix(
            Matrix(
                0.5 * differs,
                list(map(str, range(len(labels)))),
                event.words,
                "Layer",
                "What the probe reads",
                lambda layer, word: labels[layer][word],
                max((each for own in labels for each in own), key=len),
                np.array(labels),
            )
        )


class ProbesView(QWidget):
    def __init__(self, page: Page, ask: Callable[[], Request | str]) -> None:
        super().__init__()
        self.curves = ProbeCurves(page, ask)
        self.follow = FollowView(self.curves)
        halves = shares((self.curves, 1), (self.follow, 1))
        limit = label("A probe shows what can be read off a layer, and not what the model uses.", "small")
        self.setLayout(column(halves, limit, stretch=halves, spacing=2))
