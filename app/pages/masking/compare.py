"""One masked word, put to two or three models."""

from typing import Any

from app.pages.masking.mask_card import MaskCard
from app.pages.masking.state import MaskingState, MaskingView
from app.widgets.cards import shares
from app.widgets.controls import ElidedLabel, IconButton, column, label, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.text.token_strip import Chip, TokenStrip
from core.jobs.events import Event
from core.models.sources.catalogue import Need
from core.probing.cloze import Cloze
from core.probing.requests import CompareRequest
from core.probing.results import Compared
from core.text.words import shown_text


class CompareView(MaskingView):
    def __init__(self, state: MaskingState, need: Need) -> None:
        context = state.page.context
        self.pickers = ModelPicker(context, need, "roberta-base", "BERT-tiny"), ModelPicker(context, need)
        second, third = self.pickers
        second.setAccessibleName("Second model")
        third.setAccessibleName("Third model")
        self._remove = IconButton("close", "Remove the third model", lambda: third.choose(""))
        self.strip = TokenStrip("Words and their pieces", max_rows=1)
        self.cards = [MaskCard(state) for _ in range(3)]
        cards = shares(*((card, 1) for card in self.cards))
        key = ElidedLabel("Under each word are its pieces, a line for each model.", "muted")
        tools = row(
            label("Beside", "muted"), second, label("and", "muted"), third, self._remove, key, stretch=key
        )
        super().__init__(state, column(self.strip, cards, stretch=cards), tools, second.banner, third.banner)
        self._compared: Compared | None = None
        for picker in self.pickers:
            picker.changed.connect(self.refresh)
        context.switches.changed.connect(self.refresh)
        self.strip.activated.connect(self._choose_word)

    def ask(self, cloze: Cloze, asked: dict[str, Any]) -> CompareRequest | str:
        off = self.page.context.switches.off
        if not (chosen := [(each.model, off(each.name)) for each in self.pickers if each.model]):
            return "Choose or download a second model."
        others, units = zip(*chosen, strict=True)
        return CompareRequest(**asked, others=others, ablate_others=units)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Compared)
        self._compared = event
        chips, chosen = [], []
        for index, word in enumerate(event.words):
            gap = next((gap for gap in event.gaps if gap[0] <= word[0] < gap[1]), None)
            chosen += [index] if gap == event.chosen else []
            notes = tuple(" ".join(pieces[index]) or "–" for pieces in event.pieces)
            tip = "\n".join(f"{model}: {note}" for model, note in zip(event.models, notes, strict=True))
            text = shown_text(event.passage.text[slice(*word)])
            chips.append(
                Chip(text, "mask" if gap == event.chosen else "tinted" if gap else "plain", tip, notes)
            )
        self.strip.set_chips(chips)
        self.strip.light(chosen)
        for index, card in enumerate(self.cards):
            card.setVisible(index < len(event.models))
            if index < len(event.models):
                answered = index < len(event.masks)
                card.show_mask(event.models[index], event.passage, event.masks[index] if answered else None)
                if not card.bars.bars:
                    card.verdict.setText("has no token here" if answered else "working…")

    def _choose_word(self, index: int) -> None:
        cloze = self.state.cloze
        if self._compared and isinstance(cloze, Cloze):
            start, end = self._compared.words[index]
            masks = [
                number for number, gap in enumerate(cloze.masks) if gap.span[0] < end and start < gap.span[1]
            ]
            if masks:
                self.state.mask_chosen.emit(masks[0])
