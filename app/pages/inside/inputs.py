"""A text's input vectors as three heat maps that add up."""

from typing import Any

import numpy as np

from app.pages.inside.text_panel import InsideView, TextPanel
from app.widgets.cards import Card, Results, shares
from app.widgets.controls import ElidedLabel, column, label, row
from app.widgets.plots.heat_map import Cell, HeatMap, Matrix
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.pointer_hints import pointer_hint
from app.widgets.theme import heat
from core.interpret.requests import InputRequest
from core.interpret.results import InputParts
from core.jobs.events import Event

_TITLES = {"token": "Token", "segment": "+ Segment", "position": "+ Position", "total": "= Input"}
_HINT = pointer_hint("Point at a cell to see its sum.")


class InputView(InsideView):
    def __init__(self, text_panel: TextPanel) -> None:
        self.maps = {name: HeatMap(title) for name, title in _TITLES.items()}
        self.panels = {
            name: Results(Card(label(_TITLES[name], "heading"), heat_map, stretch=heat_map))
            for name, heat_map in self.maps.items()
        }
        self.readout = ElidedLabel(_HINT)
        self._legend = ShadeLegend("Value", colour=heat, signed=True)
        panels = shares(*((panel, 1) for panel in self.panels.values()))
        footer = row(self.readout, self._legend, stretch=self.readout)
        super().__init__(text_panel, column(panels, footer, stretch=panels))
        self._parts: InputParts | None = None
        for heat_map in self.maps.values():
            heat_map.pointed.connect(self._on_point)
            heat_map.verticalScrollBar().valueChanged.connect(self._scroll_all)

    def ask(self, asked: dict[str, Any]) -> InputRequest:
        return InputRequest(**asked)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, InputParts)
        self._parts = event
        # A few huge values would leave all the others pale.
        limit = float(np.percentile(np.abs(event.total[:64]), 95)) or 1.0
        self._legend.set_ends(f"≤ −{limit:.2g}", f"≥ +{limit:.2g}")
        self.readout.setText(_HINT)
        for name, values in (event.parts | {"total": event.total}).items():
            self.maps[name].set_matrix(
                Matrix(values / limit, event.labels, None, "Token", "Dimension", values=values)
            )
            self.panels[name].show_view()
        for name, reason in event.absent.items():
            self.panels[name].show_hint(reason)

    def _scroll_all(self, value: int) -> None:
        for heat_map in self.maps.values():
            heat_map.verticalScrollBar().setValue(value)

    def _on_point(self, cell: Cell | None) -> None:
        for heat_map in self.maps.values():
            heat_map.mark(cell)
        if cell is None or self._parts is None:
            self.readout.setText(_HINT)
            return
        terms = "  +  ".join(f"{name} {values[cell]:.4f}" for name, values in self._parts.parts.items())
        where = f"{self._parts.labels[cell[0]]} at position {cell[0]}, dimension {cell[1] + 1}"
        self.readout.setText(f"{where}:  {terms}  =  {self._parts.total[cell]:.4f}")
