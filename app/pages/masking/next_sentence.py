"""Whether sentence B follows sentence A, by BERT's second pre-training head."""

from typing import Any

from PySide6.QtWidgets import QWidget

from app.pages.masking.examples import FOLLOWS, UNRELATED
from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, button, label, row
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.text.token_strip import Chip, TokenStrip
from core.jobs.events import Event
from core.probing.cloze import Cloze
from core.probing.requests import NextSentenceRequest
from core.probing.results import NextSentence


class NextSentenceView(MaskingView):
    needs_mask = shows_one_mask = False

    def __init__(self, state: MaskingState) -> None:
        self.bars, self.swapped = ProbabilityBars("B after A"), ProbabilityBars("A after B")
        self.strip = TokenStrip("Segments", max_rows=None)
        how = ElidedLabel("The head reads the output at [CLS]. It mostly notices a change of topic.", "muted")
        tools = row(
            button("A pair that follows", lambda: state.replaced.emit(FOLLOWS)),
            button("An unrelated pair", lambda: state.replaced.emit(UNRELATED)),
            how,
            stretch=how,
        )
        answers = shares(
            (_titled("Does B follow A?", self.bars), 1), (_titled("Does A follow B?", self.swapped), 1)
        )
        segments = _titled("The input, with the segment of each token", self.strip)
        super().__init__(state, shares((answers, 1), (segments, 1), across=False), tools)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> NextSentenceRequest:
        stand_ins = {blank.position: blank.stand_in for blank in cloze.blanks}
        self.strip.set_chips(
            [
                Chip(
                    stand_ins.get(position, token).label,
                    "tinted" if second else "plain",
                    notes=("AB"[second],),
                )
                for position, (token, second) in enumerate(
                    zip(cloze.tokens, map(bool, cloze.segments), strict=True)
                )
            ]
        )
        return NextSentenceRequest(**asked)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, NextSentence)
        for bars, is_next in ((self.bars, event.is_next), (self.swapped, event.swapped)):
            bars.set_bars([Bar("IsNext", is_next), Bar("NotNext", 1 - is_next)])


def _titled(title: str, content: QWidget) -> Card:
    return Card(label(title, "heading"), content, stretch=content)
