"""One mask's prediction after each layer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, row
from app.widgets.plots.heat_map import Cell, HeatMap, Matrix
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.table_view import Table
from app.widgets.theme import heat
from core.interpret.requests import LayersRequest
from core.interpret.results import LayersRead
from core.jobs.events import Event
from core.jobs.wording import percent
from core.probing.cloze import Cloze
from core.probing.results import Prediction

_MOST_SHOWN = 5  # more columns would cut the words
_HOW = "The head was trained on the last layer, so it reads early ones only roughly."


class _Predictions(HeatMap):
    """A heat map whose cells hold words as well as numbers."""

    layers: Sequence[Sequence[Prediction]] = ()

    def as_table(self) -> Table:
        return ("After layer", "Rank", "Token", "Probability (%)"), [
            (number, each.rank or "", each.label, 100 * each.probability)
            for number, layer in enumerate(self.layers)
            for each in layer
        ]


class LayersView(MaskingView):
    def __init__(self, state: MaskingState) -> None:
        self.table, self._readout = _Predictions("Predictions by layer"), ElidedLabel(_HOW, "small")
        self.probability = LinePlot("Layer", "Probability (%)")
        self.rank = LinePlot("Layer", "Rank", (-4.7, 0))
        self.rank.set_decades("left", ("1", "10", "100", "1k", "10k"), falling=True)
        footer = row(self._readout, ShadeLegend("Probability", colour=heat), stretch=self._readout)
        plots = shares((Card(self.probability), 1), (Card(self.rank), 1), across=False)
        super().__init__(state, shares((Card(self.table, footer, stretch=self.table), 5), (plots, 3)))
        self.table.pointed.connect(self._on_point)

    @property
    def shown(self) -> int:
        """Predictions for each layer."""
        return min(self.state.top, _MOST_SHOWN)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> LayersRequest:
        return replace(LayersRequest(**asked), top=self.shown, foil=self.state.foil)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, LayersRead)
        layers = self.table.layers = event.per_layer
        self.table.set_matrix(
            Matrix(
                np.array([[each.probability for each in layer] for layer in layers]),
                ["input", *map(str, range(1, len(layers)))],
                [str(each.rank) for each in layers[0]],
                "After layer",
                "Rank",
                lambda layer, rank: f"{layers[layer][rank].label}  {layers[layer][rank].probability:.0%}",
                widest_text="a long word",
            )
        )
        followed = {Series(event.of_winner[0].label, 0, symbols=True): event.of_winner}
        if event.original and event.original[0].ids != event.of_winner[0].ids:
            followed[Series(f"{event.original[0].label} (hidden)", 1, symbols=True)] = event.original
        if event.of_foil and all(event.of_foil[0].ids != path[0].ids for path in followed.values()):
            followed[Series(event.of_foil[0].label, 2, symbols=True)] = event.of_foil
        for plot in (self.probability, self.rank):
            plot.set_series(list(followed))
            plot.set_x_range(0, len(layers) - 1)
        for series, path in followed.items():
            self.probability.set_points(series, range(len(path)), [100 * each.probability for each in path])
            self.rank.set_points(series, range(len(path)), [-math.log10(each.rank or 1) for each in path])

    def _on_point(self, cell: Cell | None) -> None:
        each = self.table.layers[cell[0]][cell[1]] if cell else None
        self._readout.setText(f"{each.label}: {percent(each.probability)}" if each else _HOW)
