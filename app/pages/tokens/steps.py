"""One word's encoding, a step at a time, under each of the three tokenizers."""

import re
from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.pages.tokens.chips import MOST_SHOWN
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, IconButton, column, label, named, row, slider
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.table_view import TableView
from app.widgets.text.text_box import TextBox
from app.widgets.text.token_strip import Chip, Style, TokenStrip
from core.jobs.events import Event
from core.lanes import Lane
from core.models.sources.catalogue import model_title
from core.text.tokens import Span
from core.tokenizing.requests import ReplayRequest
from core.tokenizing.results import Replayed


class Track(LiveView):
    def __init__(self, page: Page, picker: ModelPicker) -> None:
        self._picker, self._word = picker, ""
        self.replayed: Replayed | None = None
        self._title, self._source = label(role="heading"), ElidedLabel(role="muted")
        self.strip, self.table = TokenStrip("Pieces at this step", max_rows=None), TableView("Steps")
        self.table.horizontalHeader().hide()
        body = shares((self.strip, 2), (self.table, 5), across=False)
        card = Card(row(self._title, self._source, stretch=self._source), body, stretch=body)
        super().__init__(page, card, lane=Lane.DOWNLOADS)
        picker.changed.connect(self.refresh)

    def set_word(self, word: str) -> None:
        self._word = word
        self.refresh()

    def request(self) -> ReplayRequest | str:
        if self._picker.model is None:
            return f"This needs the tokenizer of {model_title(self._picker.name)}."
        return ReplayRequest(self._picker.model, self._word) if self._word else "Type a word above."

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Replayed)
        self.replayed = event
        self._title.setText(event.method)
        self._source.setText(model_title(self._picker.name))
        self.table.show_rows(
            ("Step",), len(event.steps), lambda n: (f"{n}. {event.steps[n].reason}",), wide=0
        )

    def show_step(self, number: int) -> None:
        if self.replayed is None:
            return
        steps, ids = self.replayed.steps, self.replayed.ids
        number = min(number, len(steps) - 1)
        step = steps[number]
        ended = number == len(steps) - 1 and len(ids) == len(step.labels)
        chips = []
        for index, text in enumerate(step.labels):
            waits = index >= len(step.labels) - step.waiting
            style: Style = "special" if waits else "mask" if index == step.fresh and not ended else "tinted"
            chips.append(Chip(text, style, notes=(f"id {ids[index]}",) if ended else ()))
        self.strip.set_chips(chips)
        with QSignalBlocker(self.table):
            self.table.selectRow(number)


class Steps(QWidget):
    def __init__(self, page: Page, editor: TextBox, pickers: Sequence[ModelPicker]) -> None:
        super().__init__()
        self._editor = editor
        self._spans: list[Span] = []
        self._chosen = 1
        self.words = TokenStrip("Words", max_rows=2)
        self.step = slider("Step", "Move through the encoding of the chosen word.")
        self._place = label(role="muted")
        back, onward = (
            IconButton(icon, name, lambda by=by: self.step.setValue(self.step.value() + by))  # type: ignore[misc]
            for icon, name, by in (("chevron-left", "Back", -1), ("chevron-right", "Next", 1))
        )
        self.tracks = [Track(page, picker) for picker in pickers]
        tracks, stepping = shares(*((track, 1) for track in self.tracks)), named(self.step)
        tools = row(stepping, back, onward, self._place, stretch=stepping)
        self.setLayout(column(self.words, tools, tracks, stretch=tracks, spacing=4))
        editor.edited.connect(self._list_words)
        self.words.activated.connect(self._choose)
        self.step.valueChanged.connect(self._show_step)
        for track in self.tracks:
            track.answered.connect(self._on_answer)
            track.table.row_chosen.connect(self.step.setValue)

    def showEvent(self, event: QShowEvent) -> None:
        self._list_words()

    def _list_words(self) -> None:
        if self.isVisible():
            # Only at spaces do all tokenizers agree to split.
            self._spans = [word.span() for word in re.finditer(r"\S+", self._editor.text()[: 4 * MOST_SHOWN])]
            self._choose(self._chosen)

    def _choose(self, index: int) -> None:
        self._chosen, text = index, self._editor.text()
        shown = min(index, len(self._spans) - 1)
        self.words.set_chips(
            [
                Chip(text[slice(*span)], "mask" if place == shown else "plain", "Click to step through it.")
                for place, span in enumerate(self._spans)
            ]
        )
        start, end = self._spans[shown] if self._spans else (0, 0)
        for track in self.tracks:
            track.set_word(text[start - text[:start].endswith(" ") : end])

    def _on_answer(self) -> None:
        self.step.setMaximum(max(len(track.replayed.steps) for track in self.tracks if track.replayed) - 1)
        self._show_step()

    def _show_step(self) -> None:
        self._place.setText(f"{self.step.value()} of {self.step.maximum()}")
        for track in self.tracks:
            track.show_step(self.step.value())
