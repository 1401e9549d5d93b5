"""One mask with its left context, its right context, and both."""

from typing import Any

from app.pages.masking.mask_card import MaskCard
from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import shares
from app.widgets.controls import ElidedLabel
from core.jobs.events import Event
from core.probing.cloze import Cloze
from core.probing.requests import SidesRequest
from core.probing.results import SidesCompared

_TITLES = ("Left only", "Right only", "Both sides")
_WORDS_SHOWN = 6


def _first(words: list[str], count: int) -> list[str]:
    return words[:count] + ["…"] * (len(words) > count)


def _last(words: list[str], count: int) -> list[str]:
    return _first(words[::-1], count)[::-1]


class SidesView(MaskingView):
    def __init__(self, state: MaskingState) -> None:
        self.cards = [MaskCard(state) for _ in _TITLES]
        self._how = ElidedLabel(role="muted")
        super().__init__(state, shares(*((card, 1) for card in self.cards)), self._how)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> SidesRequest:
        how = "cut off" if cloze.fills_spans else "masked"
        self._how.setText(f"A left-to-right model has only the first of these. The other side is {how}.")
        return SidesRequest(**asked)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, SidesCompared)
        passage, (start, end) = event.cloze.passage, event.masks[0].gap.span
        seen = passage.replacing(
            *((gap.span, "_" * (gap.span[1] - gap.span[0])) for gap in event.cloze.masks)
        )
        before, after = (
            ["___" if set(word) == {"_"} else word for word in part.split()]
            for part in (seen.text[:start], seen.text[end:])
        )
        half = _WORDS_SHOWN // 2
        contexts = (
            [*_last(before, _WORDS_SHOWN), "[?]"],
            ["[?]", *_first(after, _WORDS_SHOWN)],
            [*_last(before, half), "[?]", *_first(after, half)],
        )
        for card, title, mask, words in zip(self.cards, _TITLES, event.masks, contexts, strict=True):
            card.show_mask(title, passage, mask)
            card.context.setText(" ".join(words))
            card.context.show()
