"""How the chosen head's query and key make the score between two chosen tokens."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from app.pages.inside.text_panel import InsideView, TextPanel
from app.widgets.cards import Card
from app.widgets.controls import label
from app.widgets.plots.heat_map import HeatMap, Matrix
from core.interpret.requests import QueryAndKeyRequest
from core.interpret.results import QueryAndKey
from core.jobs.events import Event
from core.jobs.requests import Request
from core.jobs.wording import counted, percent


class QueryKeyView(InsideView):
    def __init__(
        self, text_panel: TextPanel, chosen: Callable[[], tuple[dict[str, Any], str, str] | str]
    ) -> None:
        """`chosen` gives the request's own arguments and the two tokens, or why there are none."""
        self._chosen, self._tokens = chosen, ("", "")
        self.heat_map, self.sum = HeatMap("Query and key"), label(role="small", wrap=True)
        self.heat_map.show_whole(True)
        self.sum.setMinimumWidth(1)
        super().__init__(text_panel, Card(self.heat_map, self.sum, stretch=self.heat_map))

    def ask(self, asked: dict[str, Any]) -> Request | str:
        if isinstance(chosen := self._chosen(), str):
            return chosen
        self._tokens = chosen[1:]
        return QueryAndKeyRequest(**asked, **chosen[0], output=self.text_panel.output.text())

    def show_result(self, event: Event) -> None:
        assert isinstance(event, QueryAndKey)
        values = np.stack([event.query, event.key, event.query * event.key])
        strengths = values / np.abs(values).max(1, keepdims=True).clip(1e-9)
        rows = f"query of {self._tokens[0]}", f"key of {self._tokens[1]}", "their product"
        self.heat_map.set_matrix(
            Matrix(strengths, rows, None, " ", "Dimension (each row has its own scale)", values=values)
        )
        said = f"The products sum to {event.product:.2f}."
        if event.scale != 1:
            said += f" Divided by √{event.scale**-2:.0f}, that is {event.product * event.scale:.2f}."
        if math.isinf(event.score):
            said += " But this query may not look at this key, so the weight is 0."
        else:
            said += f" The positions add {event.bias:+.2f}, for {event.score:.2f}." * (
                abs(event.bias) >= max(0.005, 1e-6 * abs(event.score))  # less is rounding error
            )
            said += f" The softmax over {counted(event.keys, 'key')} makes it {percent(event.weight)}."
        self.sum.setText(said)
