"""One word in several sentences: its one static vector, and how context pulls its uses apart."""

from typing import Any

import numpy as np

from app.pages.inside.text_panel import InsideView, TextPanel
from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import ElidedLabel, column, finding, named, row, slider
from app.widgets.option_controls import Controls
from app.widgets.plots.heat_map import HeatMap, Matrix
from app.widgets.plots.plot import Series
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.plots.scatter_plot import Point, ScatterPlot
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.text.text_box import TextBox
from app.widgets.theme import heat
from core.interpret.requests import SensesRequest
from core.interpret.results import Senses
from core.jobs.events import Event

_SENTENCES = (
    "We had a picnic on the river bank.",
    "The boat drifted towards the muddy bank of the stream.",
    "She paid her wages into the bank on Friday.",
    "The bank refused to give him a loan.",
    "The pilot had to bank sharply to the left.",
)
_USES = Series("", 0)


class SensesView(InsideView):
    reads_text = False

    def __init__(self, text_panel: TextPanel) -> None:
        self.word = Controls(SensesRequest).line("word", "bank")
        self.sentences = TextBox("Sentences", "One sentence on each line.", lines=3, max_lines=5)
        self.sentences.setPlainText("\n".join(_SENTENCES))
        self.stage = slider("Layer", "From the static vector, through the input, to the last layer's output.")
        self.stage_name = finding(wrap=False)
        self.matrix = HeatMap("Similarities")
        self.map = ScatterPlot("Component 1", "Component 2", same_scale=True)
        self._legend, self._kept = ShadeLegend("Cosine", colour=heat), ElidedLabel(role="small")
        self.neighbours = ProbabilityBars("Nearest static neighbours")
        content = shares(
            (Card(self.matrix, row(None, self._legend), stretch=self.matrix), 5),
            (Card(self.map, self._kept, stretch=self.map), 4),
            (
                Card(
                    ElidedLabel("Nearest static vectors", "heading"),
                    ElidedLabel("By cosine", "small"),
                    scrolling(self.neighbours),
                ),
                2,
            ),
        )
        settings = column(named(self.word), named(self.stage), self.stage_name, None)
        super().__init__(text_panel, content, shares((self.sentences, 3), (settings, 2)))
        self._senses: Senses | None = None
        self.word.textChanged.connect(self.refresh)
        self.sentences.edited.connect(self.refresh)
        self.stage.valueChanged.connect(self._show_stage)

    def ask(self, asked: dict[str, Any]) -> SensesRequest | str:
        if not self.word.text().strip():
            return "Type the word to follow."
        return SensesRequest(**asked, word=self.word.text(), text=self.sentences.text())

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Senses)
        self._senses, at_end = event, self.stage.value() == self.stage.maximum()
        self.stage.setMaximum(len(event.vectors) - 1)
        if at_end:
            self.stage.setValue(self.stage.maximum())
        low, high = event.points.min((0, 1)) - 0.01, event.points.max((0, 1)) + 0.01
        self.map.set_ranges((float(low[0]), float(high[0])), (float(low[1]), float(high[1])))
        self.neighbours.set_bars(
            [
                Bar(word, max(0, cosine), value=f"{cosine:.2f}", number=cosine)
                for word, cosine in event.neighbours
            ]
        )
        self._show_stage()

    def _show_stage(self) -> None:
        senses, stage = self._senses, self.stage.value()
        if senses is None:
            return
        names = ("The static vector, whatever the context", "The first layer's input")
        self.stage_name.setText(
            names[stage] if stage < 2 else f"After layer {stage - 1} of {self.stage.maximum() - 1}"
        )
        cosines = np.column_stack([senses.similarities[stage], senses.to_static[stage]])
        # One scale for every layer, so that moving the slider shows real change.
        floor = min(0.9, np.floor(10 * float(senses.similarities.min())) / 10)
        self._legend.set_ends(f"≤ {floor:.1f}", "1")
        rows = [f"{number}. {context}" for number, context in enumerate(senses.contexts, 1)]
        self.matrix.set_matrix(
            Matrix(
                ((cosines - floor) / (1 - floor)).clip(0, 1),
                rows,
                [*map(str, range(1, len(rows) + 1)), "static"],
                "Use",
                "Cosine similarity to",
                lambda use, other: f"{cosines[use, other]:.2f}",
                widest_text="static",
                values=cosines,
            )
        )
        places = senses.points[stage].tolist()
        self.map.set_points({_USES: [Point(x, y, name) for (x, y), name in zip(places, rows, strict=True)]})
        self._kept.setText(
            f"These two principal components keep {senses.explained[stage]:.0%} of the variance."
        )
