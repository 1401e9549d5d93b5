"""Which words mattered to one prediction."""

from collections.abc import Sequence
from typing import Any

from app.pages.masking.mask_card import PredictionCard
from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, as_tooltip, label, row
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.text.token_strip import Chip, TokenStrip
from core.interpret.requests import InfluenceRequest
from core.interpret.results import Influence, Word
from core.jobs.events import Event
from core.probing.cloze import Cloze
from core.probing.results import Prediction


class _Method(Card):
    def __init__(self, name: str, formula: str) -> None:
        self.strip, self.summary = TokenStrip(name, max_rows=None), ElidedLabel(role="small")
        self._legend = ShadeLegend("Against … for", signed=True)
        title = label(name, "heading")
        title.setToolTip(as_tooltip(formula))
        super().__init__(row(title, None, self._legend), self.strip, self.summary, stretch=self.strip)

    def show_values(self, words: Sequence[Word], values: Sequence[float | None]) -> None:
        largest = max([0.1, *(abs(value) for value in values if value is not None)])
        self._legend.set_ends(f"−{largest:.1f}", f"+{largest:.1f} nats")
        self.strip.set_chips(
            [
                Chip(
                    word.text,
                    "plain" if word.positions else "special",
                    notes=("…" if word.positions else "",),
                )
                if value is None
                else Chip(word.text, notes=(f"{value:+.2f}",), shade=value / largest)
                for word, value in zip(words, values, strict=True)
            ]
        )


class InfluenceView(MaskingView):
    def __init__(self, state: MaskingState) -> None:
        self.card = PredictionCard()
        self.card.title.setText("Explain")
        self.occlusion = _Method("Occlusion", "log P(prediction) − log P(prediction, with the word masked)")
        self.gradients = _Method(
            "Integrated gradients",
            "(input − baseline) · the mean gradient of log P(prediction) on the way from one to the other. "
            "In the baseline every word is masked.",
        )
        methods = shares((self.occlusion, 1), (self.gradients, 1), across=False)
        super().__init__(state, shares((self.card, 2), (methods, 5)))
        self._target: tuple[dict[str, Any], int] | None = None  # for these arguments only
        self._arguments: dict[str, Any] = {}
        self._answered: dict[str, Any] = {}
        self.card.chosen.connect(self._explain)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> InfluenceRequest:
        self._arguments = asked
        return InfluenceRequest(
            **asked, target=self._target[1] if self._target and self._target[0] == asked else None
        )

    def _explain(self, prediction: Prediction) -> None:
        if self._answered == self._arguments:  # an id from another model would mean nothing
            self._target = self._arguments, prediction.ids[0]
            self.refresh()

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Influence)
        self._answered, target = self._arguments, event.target
        self.card.list_predictions(event.mask, target)
        self.occlusion.show_values(event.words, event.occlusion)
        self.occlusion.summary.setText(f"How far log P(“{target.label}”) falls when that one word is masked.")
        self.gradients.show_values(event.words, event.gradients)
        change = target.log_probability - event.baseline
        summary = f"Together the words add {change:+.2f} to log P(“{target.label}”)."
        if event.evaluations:
            total = sum(value or 0.0 for value in event.gradients)
            summary += f" The shares sum to {total:+.2f}, from {event.evaluations} points."
        self.gradients.summary.setText(summary)
