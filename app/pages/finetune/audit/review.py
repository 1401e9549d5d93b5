"""A list of examples whose labels are accepted or corrected, with one key each."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QWidget

from app.engine.lanes import Failure
from app.pages.finetune.audit.label_search import LabelSearch
from app.widgets.controls import (
    as_caption,
    button,
    column,
    described,
    row,
    shortened,
)
from app.widgets.page import Page
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.audit.results import Audited, Suspect
from core.data.forms.label_sets import Labelled, labels_of
from core.data.labels.names import in_order
from core.jobs.errors import ClozelabError
from core.jobs.wording import percent
from core.storage.corrections import Corrections
from core.tasks.results import NO_LABEL

_HEADINGS = ("Text", "Label", "Probability", "Suggested, or ✓ decided")


def _named(labels: Sequence[str]) -> str:
    return " | ".join(labels) or NO_LABEL


class _KeyedTable(TableView):
    def __init__(self, name: str, actions: dict[int, Callable[[], object]]) -> None:
        super().__init__(name, grows=False)
        self._actions = actions

    def keyPressEvent(self, event: QKeyEvent) -> None:
        held = event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier)
        if event.key() not in self._actions or held:
            super().keyPressEvent(event)
        elif not event.isAutoRepeat():  # a key that is held down must not decide on rows unseen
            self._actions[event.key()]()


class Review(QWidget):
    decided = Signal()

    def __init__(self, page: Page, name: str, *, brief: bool = False) -> None:
        """A `brief` one has only half the room."""
        super().__init__()
        self._page, self._brief = page, brief
        self._audited: Audited | None = None
        self._corrections: Corrections | None = None
        self.suspects: Sequence[Suspect] = ()
        self.accept = button("A  Label is right", self._accept, "Keep the label that the file has.")
        self.offers = [button("", partial(self._take, at), "Correct the label to this.") for at in range(3)]
        self.other = button("O  Other…", self._offer_all, "Search all the labels, or add one.")
        self.search = LabelSearch(self)
        self.search.picked.connect(self._pick)
        self._earlier: list[tuple[int, Sequence[str] | None]] = []  # each decided row, and what it had before
        self.undo = button("U  Undo", self._undo, "Take back the decision on this row, or the one above.")
        keys: dict[int, Callable[[], object]] = {
            Qt.Key.Key_A: self.accept.click,
            Qt.Key.Key_O: self.other.click,
            Qt.Key.Key_U: self.undo.click,
            **{Qt.Key.Key_1 + at: partial(self._take, at) for at in range(len(self.offers))},
        }
        self.table = _KeyedTable(name, keys)
        self.table.wrap_lines(2)
        self.reading = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The chosen example")
        self.reading.setMaximumHeight(theme().px(110 if brief else 70))
        for each in (self.accept, *self.offers, self.other, self.undo):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that the keys go on working after a click
        decisions = (self.accept, self.other, self.undo)
        for each in self.offers:  # a long label is shortened to the room, and does not widen the page
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tools = [column(*self.offers, spacing=4) if brief else row(*self.offers), row(*decisions, None)]
        self.setLayout(column(self.table, self.reading, *tools, stretch=self.table, spacing=4))
        self.table.row_chosen.connect(lambda: self._show_current())

    def show_suspects(self, audited: Audited, corrections: Corrections, suspects: Sequence[Suspect]) -> None:
        self._audited, self._corrections, self.suspects, self._earlier = audited, corrections, suspects, []
        shown = (0, 1, 3) if self._brief else range(len(_HEADINGS))

        def cells(at: int) -> Sequence[str]:
            suspect = suspects[at]
            example = audited.data.examples[suspect.place]
            own, saved = labels_of(example), corrections.labels.get(example.line)
            decision = _named(suspect.suggestions[0])
            if saved is not None:
                decision = "✓ label kept" if {*saved} == {*own} else f"✓ now {_named(saved)}"
            text = example.text if example.pair is None else f"{example.text}  ‖  {example.pair}"
            every = text, _named(own), percent(suspect.probability), decision
            return [every[column] for column in shown]

        wide = range(3) if self._brief else (0, 1, 3)
        self.table.show_rows([_HEADINGS[column] for column in shown], len(suspects), cells, wide)
        undecided = (at for at in range(len(suspects)) if self._line(at) not in corrections.labels)
        self._go_to(next(undecided, 0))

    @property
    def _row(self) -> int:
        return self.table.currentIndex().row()

    def _line(self, at: int) -> int:
        assert self._audited
        return self._audited.data.examples[self.suspects[at].place].line

    def _go_to(self, at: int) -> None:
        self.table.mark_row(min(at, len(self.suspects) - 1))
        self.table.viewport().update()
        self._show_current()

    def _show_current(self) -> None:
        suspect = self.suspects[self._row] if 0 <= self._row < len(self.suspects) else None
        for each in (self.accept, self.other, self.undo):
            each.setEnabled(suspect is not None)
        offers, said = suspect.suggestions if suspect else (), ""
        room = 100 * self.width() // theme().px(100) // (1 if self._brief else len(self.offers)) - 48
        for at, offer in enumerate(self.offers):
            offer.setVisible(at < len(offers))
            name = _named(offers[at]) if at < len(offers) else ""
            offer.setText(as_caption(f"{at + 1}  {shortened(self, name, room)}"))
            described(offer, f"Correct to {name}", f"Correct the label to: {name}")
        if suspect and self._audited:
            example = self._audited.data.examples[suspect.place]
            options = "   ".join(f"{at}: {_named(each)}" for at, each in enumerate(offers, 1))
            said = "\n".join(
                filter(None, (example.text, example.pair, f"Label: {_named(labels_of(example))}   {options}"))
            )
        self.reading.setPlainText(said)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_current()

    def take_back(self) -> bool:
        """The last decision, whichever row it was on. False if there is none."""
        if not self._earlier:
            return False
        at, before = self._earlier.pop()
        self._decide(at, before, at, is_noted=False)
        return True

    def _decide(self, at: int, labels: Sequence[str] | None, then: int, *, is_noted: bool = True) -> None:
        """The row shows it only once it is on disk."""
        assert self._corrections
        self._page.notices.clear(self)
        before = self._corrections.labels.get(self._line(at))
        try:
            self._corrections.save({self._line(at): labels})
        except (ClozelabError, OSError) as error:
            self._page.notices.add(self, Failure.of(error))
            return
        self._earlier += [(at, before)] * is_noted
        self._go_to(then)
        self.table.setFocus()
        self.decided.emit()

    def _accept(self) -> None:
        assert self._audited
        example = self._audited.data.examples[self.suspects[self._row].place]
        self._decide(self._row, labels_of(example), self._row + 1)

    def _take(self, offer: int) -> None:
        if self._row >= 0 and offer < len(offers := self.suspects[self._row].suggestions):
            self._decide(self._row, offers[offer], self._row + 1)

    def _undo(self) -> None:
        assert self._corrections
        at = self._row if self._line(self._row) in self._corrections.labels else max(0, self._row - 1)
        self._decide(at, None, at)

    def _present_labels(self) -> set[str]:
        assert self._audited
        assert self._corrections
        example = self._audited.data.examples[self.suspects[self._row].place]
        return {*self._corrections.labels.get(example.line, labels_of(example))}

    def _offer_all(self) -> None:
        assert self._audited
        assert self._corrections
        added = (label for own in self._corrections.labels.values() for label in own)
        self.search.offer(
            in_order([*self._audited.data.label_counts, *added]), self._present_labels(), self.table
        )

    def _pick(self, label: str) -> None:
        """Of several labels, it is added or taken away, and the row stays chosen."""
        assert self._audited
        several = isinstance(self._audited.data.examples[0], Labelled)
        labels = in_order(self._present_labels() ^ {label}) if several else (label,)
        self._decide(self._row, labels, self._row + (not several))
