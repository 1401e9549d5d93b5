"""Activation patching, from a clean and a corrupted text."""

from typing import Any

from PySide6.QtWidgets import QGridLayout

from app.pages.inside.causes.maps import EffectsCard
from app.widgets.cards import Card, shares
from app.widgets.controls import IdChoice, label, line_edit
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.interpret.causes.requests import PatchRequest
from core.interpret.causes.results import Patched
from core.interpret.causes.wording import describe_patching, ranked_cells
from core.jobs.events import Event
from core.probing.passage import MASK

# The indirect-object task of Wang et al. 2023
_EXAMPLE = f"When Mary and John went to the store, {{}} gave a drink to {MASK}."
_SITES = {"heads": "each head", "residual": "the residual stream", "feed-forward": "the feed-forward"}
_HOW = (
    "The corrupted text is run with one activation taken from the clean text. An effect of 1 brings the "
    "clean answer back in full, and one below 0 works against it."
)


class PatchingView(LiveView):
    def __init__(self, page: Page) -> None:
        self.clean = line_edit(
            "Clean",
            "A text that leads to the answer",
            _EXAMPLE.format("John"),
            f"The prediction is at its {MASK}, or else the next token.",
        )
        self.corrupt = line_edit(
            "Corrupted",
            "A text that does not",
            _EXAMPLE.format("Mary"),
            "It must have as many tokens as the clean one.",
        )
        self.answer = line_edit(
            "Answer", "", "Mary", "The right word after the clean text. It must be one token."
        )
        self.foil = line_edit("Foil", "", "John", "The wrong word that the answer is set against.")
        self.site = IdChoice(
            "Patch", _SITES, "A head is patched at every position; the others, one position at a time."
        )
        form = QGridLayout()
        places = {
            self.clean: (0, 0),
            self.corrupt: (1, 0),
            self.answer: (0, 2),
            self.foil: (1, 2),
            self.site: (0, 4),
        }
        for control, (line, place) in places.items():
            caption = label(control.accessibleName(), "muted")
            caption.setBuddy(control)
            form.addWidget(caption, line, place)
            form.addWidget(control, line, place + 1)
        form.setColumnStretch(1, 1)
        for box in (self.answer, self.foil):
            box.setMaximumWidth(theme().px(130))
        self.effects, self.table = (
            EffectsCard(page, "Effects of patching"),
            TableView("Strongest effects", grows=False),
        )
        self.summary = label(role="small", wrap=True)
        side = Card(self.table, self.summary, stretch=self.table)
        super().__init__(page, shares((self.effects, 3), (side, 1)), form)
        boxes = self.clean, self.corrupt, self.answer, self.foil
        for signal in (
            *(box.textChanged for box in boxes),
            self.site.currentIndexChanged,
            page.picker.changed,
            page.context.switches.changed,
        ):
            signal.connect(self.refresh)

    def options(self) -> dict[str, Any]:
        boxes = {"clean": self.clean, "corrupt": self.corrupt, "answer": self.answer, "foil": self.foil}
        return {name: box.text() for name, box in boxes.items()} | {"site": self.site.currentData()}

    def request(self) -> PatchRequest | str:
        if self.page.picker.model is None:
            return "This appears once there is a model."
        if not all(map(str.strip, self.options().values())):
            return "Type both texts, the answer and the foil above."
        return PatchRequest(
            self.page.picker.model, **self.options(), compute=self.page.compute, ablate=self.page.off
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Patched)
        of_heads = event.site == "heads"
        self.effects.title.setText(
            f"Patching {_SITES[event.site]}: “{event.tokens[0]}” against “{event.tokens[1]}”"
        )
        self.effects.show_maps(event.maps, self.page.picker.name, of_heads=of_heads)
        cells = sorted(ranked_cells(event.maps, of_heads=of_heads), key=lambda cell: -abs(cell[1]))
        names = "Head" if of_heads else "Place", "Effect"
        self.table.wrap_lines(1 if of_heads else 2)
        self.table.show_rows(names, len(cells), lambda n: (cells[n][0], f"{cells[n][1]:+.2f}"), 0)
        self.summary.setText(f"{describe_patching(event)} {_HOW}")
