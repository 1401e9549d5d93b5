"""One mask's predictions."""

from collections.abc import Callable

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, label, row
from app.widgets.probability_bars import Bar, ProbabilityBars
from core.probing.requests import MaskResult, Prediction


class MaskCard(Card):
    def __init__(self, fill_in: Callable[[str], None]) -> None:
        self.title, self.verdict = label(role="heading"), ElidedLabel(role="muted")
        self.bars = ProbabilityBars("Predictions", clickable=True)
        super().__init__(row(self.title, self.verdict, stretch=self.verdict), self.bars, stretch=self.bars)
        self._fill_in = fill_in
        self._listed: list[Prediction] = []
        self.bars.activated.connect(self._choose)

    def show_mask(self, number: int, mask: MaskResult) -> None:
        original = mask.original
        self._listed = list(mask.predictions)
        if original and all(each.id != original.id for each in self._listed):
            self._listed.append(original)
        self.title.setText(f"Mask {number}")
        self.verdict.setText(f"was “{original.label}” · rank {original.rank:,}" if original else "")
        self.bars.set_bars([_bar(each, original) for each in self._listed])

    def _choose(self, index: int) -> None:
        filling = self._listed[index].filling
        if filling is not None:
            self._fill_in(filling)


def _bar(prediction: Prediction, original: Prediction | None) -> Bar:
    was_there = original is not None and prediction.id == original.id
    action = (
        "Click to fill it in."
        if prediction.filling
        else "It is no text by itself, so it cannot be filled in."
    )
    note = ", the token that was there" if was_there else ""
    tip = f"{prediction.label} (id {prediction.id}){note}. {action}"
    return Bar(prediction.label, prediction.probability, f"{prediction.rank:,}", was_there, tip)
