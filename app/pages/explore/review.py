"""Suspect labels, which are accepted or corrected with one key each."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPlainTextEdit, QPushButton, QSizePolicy

from app.pages.explore.keys import Keys
from app.pages.explore.label_search import LabelSearch
from app.pages.explore.open_texts import OpenTexts, named
from app.pages.explore.text_lists import as_shown
from app.widgets.controls import as_caption, button, column, described, row, shortened
from app.widgets.live_view import LiveView
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.audit.results import Suspect
from core.data.forms.label_sets import labels_of
from core.data.labels.names import in_order
from core.exploring.requests import SuspectsRequest
from core.exploring.results import Suspects
from core.jobs.events import Event
from core.jobs.wording import percent
from core.lanes import Lane
from core.storage.decisions import Decision

_HEADINGS = ("Text", "Label", "Probability", "Suggested, or ✓ decided")


class SuspectsView(LiveView):
    shows, works_unseen = Suspects, True

    def __init__(self, texts: OpenTexts) -> None:
        self._texts, self.found = texts, Suspects((), {})
        self._given: Mapping[int, Decision] = {}  # the person's own labels, as they were judged
        self._seen: set[int] = set()
        self.accept = button("A  Label is right", self._accept, "Keep the label.")
        self.offers = [button("", partial(self._take, at), "Correct the label to this.") for at in range(3)]
        self.other = button("O  Other…", self._offer_all, "Search all the labels, or add one.")
        self.undo = button("U  Undo", self._undo, "Take back the decision on this row, or the one above.")
        self.table = TableView("Suspect labels", grows=False)
        self.table.wrap_lines(2)
        self.search = LabelSearch(self.table)
        keys: dict[int, QPushButton] = {
            Qt.Key.Key_A: self.accept,
            Qt.Key.Key_O: self.other,
            Qt.Key.Key_U: self.undo,
        }
        Keys(self.table, {**keys, **{Qt.Key.Key_1 + at: each for at, each in enumerate(self.offers)}})
        self.reading = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The chosen example")
        self.reading.setMaximumHeight(theme().px(70))
        for each in self.offers:  # a long label is shortened to the room, and does not widen the page
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tools = row(*self.offers), row(self.accept, self.other, self.undo, None)
        content = column(self.table, self.reading, *tools, stretch=self.table, spacing=4)
        super().__init__(texts.page, content, lane=Lane.LONG)
        self.search.picked.connect(self._pick)
        self.table.row_chosen.connect(lambda: self._show_current())
        texts.opened.connect(self._on_opened)
        texts.changed.connect(self._on_change)
        texts.taken_back.connect(self._go_back)

    def request(self) -> SuspectsRequest | str:
        return self._texts.ask(SuspectsRequest)

    def _on_opened(self) -> None:
        self.found = Suspects((), {})
        self.table.show_rows(_HEADINGS, 0, self._cells, 0)
        self.start_over()

    def _on_change(self) -> None:
        """The order stays while it is being worked through."""
        if not self.isVisible():
            self.asked = None
        self.table.viewport().update()

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Suspects)
        decided, self.found = self._texts.decided, event
        self._given = {
            at: each for at, each in decided.decisions.items() if not decided.data.examples[at].label
        }
        self._seen = set()
        self.table.show_rows(_HEADINGS, len(event.ranking), self._cells, (0, 1, 3))
        self._go_to(next((at for at, each in enumerate(event.ranking) if not self._decision(each.place)), 0))

    def _decision(self, place: int) -> Decision | None:
        """The one that answers the suspicion."""
        decision = self._texts.decided.decisions.get(place)
        return decision if place in self._seen or decision != self._given.get(place) else None

    def _judged(self, place: int) -> tuple[str, ...]:
        return labels_of(self.found.examples[place])

    def _cells(self, at: int) -> Sequence[str]:
        place, probability, suggestions = self.found.ranking[at]
        own, said = self._judged(place), named(suggestions[0])
        if decision := self._decision(place):
            said = "✓ label kept" if {*decision.labels} == {*own} else f"✓ now {named(decision.labels)}"
        return self._texts.text_at(place), named(own), percent(probability), said

    @property
    def _row(self) -> int:
        return self.table.currentIndex().row()

    @property
    def _current(self) -> Suspect:
        return self.found.ranking[self._row]

    def _go_to(self, at: int) -> None:
        self.table.mark_row(min(at, len(self.found.ranking) - 1))
        self._show_current()

    def _go_back(self, places: Sequence[int]) -> None:
        self._seen -= set(places)
        if self.isVisible() and self.found.ranking:
            self._go_to(
                next((at for at, each in enumerate(self.found.ranking) if each.place == places[0]), self._row)
            )

    def _show_current(self) -> None:
        if self._row < 0:
            return
        place, _, offers = self._current
        room = 100 * self.width() // theme().px(100) // len(self.offers) - 48
        for at, offer in enumerate(self.offers):
            offer.setVisible(at < len(offers))
            name = named(offers[at]) if at < len(offers) else ""
            offer.setText(as_caption(f"{at + 1}  {shortened(self, name, room)}"))
            described(offer, f"Correct to {name}", f"Correct the label to: {name}")
        self.reading.setPlainText(
            f"{as_shown(self._texts.text_at(place))}\nLabel: {named(self._judged(place))}"
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._show_current()

    def _decide(self, labels: Sequence[str], *, goes_on: bool = True) -> None:
        """The row shows it only once it is on disk."""
        if self._texts.decide({self._current.place: Decision(tuple(labels))}):
            self._seen.add(self._current.place)
            self._go_to(self._row + goes_on)
            self.table.setFocus()

    def _accept(self) -> None:
        self._decide(self._judged(self._current.place))

    def _take(self, offer: int) -> None:
        self._decide(self._current.suggestions[offer])

    def _undo(self) -> None:
        at = self._row if self._decision(self._current.place) else max(0, self._row - 1)
        place = self.found.ranking[at].place
        if self._decision(place) and self._texts.decide({place: self._given.get(place)}):
            self._go_back([place])

    def _present_labels(self) -> set[str]:
        return {*(self._texts.decided.labels_at(self._current.place) or ())}

    def _offer_all(self) -> None:
        self.search.offer(self._texts.label_names, self._present_labels(), self.table)

    def _pick(self, label: str) -> None:
        """Of several labels, it is added or taken away, and the row stays chosen."""
        several = self._texts.has_several
        self._decide(in_order(self._present_labels() ^ {label}) if several else (label,), goes_on=not several)
