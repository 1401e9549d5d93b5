"""A model's sizes, its parameters by part, and a diagram of its layers."""

from typing import Any

from app.pages.inside.diagram import Diagram
from app.pages.inside.text_panel import InsideView, TextPanel
from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import label
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.text.token_strip import Chip, TokenStrip
from core.interpret.requests import ShapeRequest
from core.interpret.results import Shape
from core.jobs.events import Event
from core.jobs.wording import percent, short_count


class ShapeView(InsideView):
    reads_text = False

    def __init__(self, text_panel: TextPanel) -> None:
        self.diagram, self.facts = Diagram(), TokenStrip("Sizes", max_rows=None)
        self.parts = ProbabilityBars("Parameters by part")
        self.about = label(wrap=True)
        self.about.setMinimumWidth(1)
        right = shares(
            (Card(self.about, self.facts, stretch=self.facts), 3),
            (Card(label("Parameters by part", "heading"), scrolling(self.parts)), 3),
            across=False,
        )
        super().__init__(text_panel, shares((Card(self.diagram), 1), (right, 1)))

    def ask(self, asked: dict[str, Any]) -> ShapeRequest:
        return ShapeRequest(**asked)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Shape)
        self.diagram.show_shape(event)
        self.about.setText(event.about)
        self.facts.set_chips([Chip(value, notes=(name,)) for name, value in event.facts])
        total = sum(part.parameters for part in event.parts)
        self.parts.set_bars(
            [
                Bar(
                    part.name,
                    part.parameters / total,
                    tip=f"{part.parameters:,} parameters, {percent(part.parameters / total)} of all",
                    value=short_count(part.parameters),
                    number=part.parameters,
                )
                for part in event.parts
            ]
        )
