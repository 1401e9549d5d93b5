"""How each layer of a model differs from that of another, such as the one that it was trained from."""

import math
from collections.abc import Callable

from app.pages.inside.layers.probes import LAYER_AXIS
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, column, finding
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from core.jobs.events import Event
from core.jobs.requests import Request
from core.lanes import Lane
from core.representations.results import ModelsCompared


class ChangesView(LiveView):
    shows, works_unseen = ModelsCompared, True

    def __init__(self, page: Page, ask: Callable[[], Request | str]) -> None:
        self._ask = ask
        self.similarity = LinePlot(LAYER_AXIS, "Linear CKA", (0, 1))
        self.weights = LinePlot(LAYER_AXIS, "Weight change (%)")
        self.sentence = finding()
        self.sentence.setMinimumWidth(1)
        self._weights_note = ElidedLabel(role="small")
        self._cka_note = ElidedLabel("1: the same vectors, up to a rotation and a scale", "small")
        plots = shares(
            (Card(self._cka_note, self.similarity, stretch=self.similarity), 1),
            (Card(self._weights_note, self.weights, stretch=self.weights), 1),
        )
        super().__init__(page, column(self.sentence, plots, stretch=plots, spacing=4), lane=Lane.LONG)

    def request(self) -> Request | str:
        return self._ask()

    def show_result(self, event: Event) -> None:
        assert isinstance(event, ModelsCompared)
        layers, changes = [each.layer for each in event.layers], [each.weight_change for each in event.layers]
        for plot, values, scale, name in (
            (self.similarity, [each.cka for each in event.layers], 1, "CKA"),
            (self.weights, changes, 100, "weight change"),
        ):
            points = [math.nan if each is None else scale * each for each in values]
            plot.show_lines({Series("", 0, symbols=True, about=name): (layers, points)})
            plot.set_x_range(0, layers[-1])
        is_alike = any(each is not None for each in changes)
        self._weights_note.setText("‖after − before‖ / ‖before‖" if is_alike else "The shapes differ")
        self.sentence.setText(event.sentence)
