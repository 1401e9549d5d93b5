"""One mask's predictions."""

from PySide6.QtCore import Signal

from app.pages.masking.state import MaskingState
from app.widgets.cards import Card, scrolling
from app.widgets.controls import ElidedLabel, row
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from core.jobs.wording import percent
from core.probing.passage import Passage
from core.probing.results import MaskResult, Prediction


class PredictionCard(Card):
    chosen = Signal(object)

    def __init__(self, *, scrolls: bool = True) -> None:
        self.title, self.verdict = ElidedLabel(role="heading"), ElidedLabel(role="muted")
        self.context = ElidedLabel(role="small")
        self.bars = ProbabilityBars("Predictions", clickable=True)
        body = scrolling(self.bars) if scrolls else self.bars
        super().__init__(
            row(self.title, self.verdict, stretch=self.verdict), self.context, body, stretch=body
        )
        self.context.hide()
        self._listed: list[Prediction] = []
        self.bars.activated.connect(lambda index: self.chosen.emit(self._listed[index]))

    def list_predictions(self, mask: MaskResult | None, marked: Prediction | None = None) -> None:
        """What was hidden is listed too, and is the one marked unless another is given."""
        original = mask.original if mask else None
        self._listed = list(mask.predictions) if mask else []
        if original and all(each.ids != original.ids for each in self._listed):
            self._listed.append(original)
        self.verdict.setText(f"was “{original.label}” · {_standing(original)}" if original else "")
        marked = marked or original
        self.bars.set_bars(
            [
                Bar(
                    each.label,
                    each.probability,
                    f"{each.rank:,}" if each.rank else "–",
                    marked is not None and each.ids == marked.ids,
                    f"{each.label} (id {', '.join(map(str, each.ids))}), log-probability "
                    f"{each.log_probability:.2f}. {self.action(each)}",
                )
                for each in self._listed
            ]
        )

    def action(self, prediction: Prediction) -> str:
        return "Click to explain it."


class MaskCard(PredictionCard):
    """One mask's predictions. A click writes one into the text."""

    def __init__(self, state: MaskingState, *, scrolls: bool = True) -> None:
        super().__init__(scrolls=scrolls)
        self._state = state
        self._shown: tuple[Passage, MaskResult] | None = None
        self.chosen.connect(self._fill_in)

    def show_mask(self, title: str, passage: Passage, mask: MaskResult | None) -> None:
        self._shown = (passage, mask) if mask else None
        self.title.setText(title)
        self.bars.setAccessibleName(f"Predictions: {title}")
        self.list_predictions(mask)

    def action(self, prediction: Prediction) -> str:
        if prediction.filling is None:
            return "It is no text by itself, so it cannot be filled in."
        return "Click to fill it in."

    def _fill_in(self, prediction: Prediction) -> None:
        if self._shown and prediction.filling is not None:
            passage, mask = self._shown
            self._state.fill_in(passage, [(mask.gap.span, prediction.filling)])


def _standing(prediction: Prediction) -> str:
    return f"rank {prediction.rank:,}" if prediction.rank else percent(prediction.probability)
