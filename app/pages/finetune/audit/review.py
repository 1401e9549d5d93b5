"""A list of examples whose labels are accepted or corrected, with one key each."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from app.engine.lanes import Failure
from app.widgets.controls import (
    as_caption,
    button,
    column,
    described,
    empty_menu,
    menu_button,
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

_HEADINGS = ("Text", "Label", "Probability", "Suggested, or ✓ saved")
_MOST_IN_MENU = 500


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
        self.accept = button("A  Accept", self._accept, "The label is right as it is.")
        self.offers = [button("", partial(self._take, at), "Correct the label to this.") for at in range(3)]
        self.other = menu_button("O  Other", tip="Choose from all the labels.")
        self.other.menu().aboutToShow.connect(self._fill_menu)
        self.undo = button("U  Undo", self._undo, "Take back the decision on this row, or the one above.")
        keys: dict[int, Callable[[], object]] = {
            Qt.Key.Key_A: self.accept.click,
            Qt.Key.Key_O: self._offer_all,
            Qt.Key.Key_U: self.undo.click,
            **{Qt.Key.Key_1 + at: partial(self._take, at) for at in range(len(self.offers))},
        }
        self.table = _KeyedTable(name, keys)
        self.table.wrap_lines(2)
        self.reading = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The chosen example")
        self.reading.setMaximumHeight(theme().px(110 if brief else 70))
        for each in (self.accept, *self.offers, self.undo):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that the keys go on working after a click
        decisions = (self.accept, self.other, self.undo)
        tools = (
            [row(*decisions, None), row(*self.offers, None)]
            if brief
            else [row(*self.offers, None, *decisions)]
        )
        self.setLayout(column(self.table, self.reading, *tools, stretch=self.table, spacing=4))
        self.table.row_chosen.connect(lambda: self._show_current())

    def show_suspects(self, audited: Audited, corrections: Corrections, suspects: Sequence[Suspect]) -> None:
        self._audited, self._corrections, self.suspects = audited, corrections, suspects
        shown = (0, 1, 3) if self._brief else range(len(_HEADINGS))

        def cells(at: int) -> Sequence[str]:
            suspect = suspects[at]
            example = audited.data.examples[suspect.place]
            own, saved = labels_of(example), corrections.labels.get(example.line)
            decision = _named(suspect.suggestions[0])
            if saved is not None:
                decision = "✓ accepted" if {*saved} == {*own} else f"✓ now {_named(saved)}"
            text = example.text if example.pair is None else f"{example.text}  ‖  {example.pair}"
            every = text, _named(own), percent(suspect.probability), decision
            return [every[column] for column in shown]

        wide = range(3) if self._brief else (0,)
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
        for at, offer in enumerate(self.offers):
            offer.setVisible(at < len(offers))
            name = _named(offers[at]) if at < len(offers) else ""
            offer.setText(as_caption(f"{at + 1}  {shortened(self, name, 75 if self._brief else 120)}"))
            described(offer, f"Correct to {name}", f"Correct the label to: {name}")
        if suspect and self._audited:
            example = self._audited.data.examples[suspect.place]
            options = "   ".join(f"{at}: {_named(each)}" for at, each in enumerate(offers, 1))
            said = "\n".join(
                filter(None, (example.text, example.pair, f"Label: {_named(labels_of(example))}   {options}"))
            )
        self.reading.setPlainText(said)

    def _decide(self, at: int, labels: Sequence[str] | None, then: int) -> None:
        """The row shows it only once it is on disk."""
        assert self._corrections
        self._page.notices.clear(self)
        try:
            self._corrections.save({self._line(at): labels})
        except (ClozelabError, OSError) as error:
            self._page.notices.add(self, Failure.of(error))
            return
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

    def _offer_all(self) -> None:
        if self.other.isEnabled():
            self.other.menu().popup(self.other.mapToGlobal(self.other.rect().bottomLeft()))

    def _fill_menu(self) -> None:
        """Of several labels, each is ticked or not, and the row stays chosen."""
        assert self._audited
        assert self._corrections
        menu, at, counts = self.other.menu(), self._row, self._audited.data.label_counts
        example = self._audited.data.examples[self.suspects[at].place]
        own = {*self._corrections.labels.get(example.line, labels_of(example))}
        several = isinstance(example, Labelled)
        empty_menu(menu)
        for label in in_order(sorted(counts, key=lambda each: -counts[each])[:_MOST_IN_MENU]):
            labels = in_order(own ^ {label}) if several else (label,)
            action = menu.addAction(as_caption(label), partial(self._decide, at, labels, at + (not several)))
            action.setCheckable(True)
            action.setChecked(label in own)
