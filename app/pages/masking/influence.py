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
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.probing.cloze import Cloze
from core.probing.results import Prediction

_AWAY = "An encoder gets a mask in a word's place, and other models the mean of all token embeddings."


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
                else Chip(word.text, notes=(f"{value:+z.2f}",), shade=value / largest)
                for word, value in zip(words, values, strict=True)
            ]
        )


class InfluenceView(MaskingView):
    def __init__(self, state: MaskingState) -> None:
        self.card = PredictionCard()
        self.card.title.setText("Explain")
        self.occlusion = _Method("Occlusion", "The score, less the score with one word taken away. " + _AWAY)
        self.gradients = _Method(
            "Integrated gradients",
            "(input − baseline) · the mean gradient of the score on the way from one to the other. In the "
            "baseline every word is taken away. " + _AWAY,
        )
        methods = shares((self.occlusion, 1), (self.gradients, 1), across=False)
        super().__init__(state, shares((self.card, 2), (methods, 5)))
        self._target: tuple[dict[str, Any], Prediction] | None = None  # for these arguments only
        self._arguments: dict[str, Any] = {}
        self._answered: dict[str, Any] = {}
        self._shown: Influence | None = None
        self.card.chosen.connect(self._explain)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> InfluenceRequest:
        self._arguments = asked | {"ablate": ()}  # the same word is explained with a head on or off
        chosen = self._chosen()
        return InfluenceRequest(**asked, target=chosen.ids[0] if chosen else None, foil=self.state.foil)

    def _chosen(self) -> Prediction | None:
        return self._target[1] if self._target and self._target[0] == self._arguments else None

    def chosen_word(self) -> str | None:
        """The prediction that was clicked, as a command's --answer."""
        if (chosen := self._chosen()) is None:
            return None
        if self._shown is None or self._shown.target.ids != chosen.ids:
            raise ClozelabError("Wait until the chosen word is explained.")
        if self._shown.word is None:
            raise ClozelabError(f"A command explains a whole word, and “{chosen.label}” is none here.")
        return self._shown.word

    def _explain(self, prediction: Prediction) -> None:
        if self._answered == self._arguments:  # an id from another model would mean nothing
            self._target = self._arguments, prediction
            self.refresh()

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Influence)
        self._answered, self._shown, target = self._arguments, event, event.target
        self.card.list_predictions(event.mask, target)
        self.occlusion.show_values(event.inputs, event.occlusion)
        self.occlusion.summary.setText(f"How far {event.measure} falls when that one word is taken away.")
        self.gradients.show_values(event.inputs, event.gradients)
        self.gradients.summary.setText(event.summary)
