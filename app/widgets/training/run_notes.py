"""A run's routine notes, folded away beside its curves."""

from collections.abc import Sequence

from app.widgets.cards import scrolling
from app.widgets.controls import button, column, holder
from app.widgets.notice_bar import Said, StripList
from app.widgets.theme import theme


class RunNotes:
    """Its owner places the button and the list."""

    def __init__(self) -> None:
        self.notes: tuple[str, ...] = ()
        self.button = button("Notes", self._refresh, "What was said during this run.")
        self.button.setCheckable(True)
        self._strips = StripList(role="message")
        self.list = scrolling(holder(column(self._strips, None)))
        self._refresh()

    def show_notes(self, notes: Sequence[str]) -> None:
        self.notes = tuple(dict.fromkeys(notes))
        self._refresh()

    def _refresh(self) -> None:
        self.button.setText(f"Notes ({len(self.notes)})")
        self.button.setHidden(not self.notes)
        self.list.setHidden(not (self.notes and self.button.isChecked()))
        self.list.setFixedHeight(theme().px(40 * min(3, len(self.notes))))
        self._strips.show_all([Said("info", each) for each in self.notes])
