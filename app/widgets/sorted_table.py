"""A table that a click on a heading sorts."""

from collections.abc import Callable, Sequence
from typing import Any, Generic

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent

from app.widgets.table_view import TableView
from core.jobs.events import T


class SortedTable(TableView, Generic[T]):
    """From the keyboard, a digit sorts by that column."""

    item_chosen = Signal(object)

    def __init__(self, name: str, headings: Sequence[str], wide: Sequence[int], first: int) -> None:
        """`first` is the column that it is sorted by at the start."""
        super().__init__(name, grows=False)
        self._headings, self._wide_columns = headings, wide
        self._by, self._falling = first, False
        self._items: list[T] = []
        self._values: Callable[[T], Sequence[Any]] = lambda _: ()
        self.horizontalHeader().sectionClicked.connect(self.sort_by)
        self.row_chosen.connect(lambda row: self.item_chosen.emit(self._items[row]))

    def show_items(self, items: Sequence[T], values: Callable[[T], Sequence[Any]]) -> None:
        """A value that is a float is a share, and is shown in percent."""
        self._items, self._values = list(items), values
        self._show()

    def sort_by(self, column: int, *, falling: bool | None = None) -> None:
        again = column == self._by and not self._falling
        self._by, self._falling = column, again if falling is None else falling
        self._show()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if 0 <= (column := event.key() - Qt.Key.Key_1) < len(self._headings):
            self.sort_by(column)
        else:
            super().keyPressEvent(event)

    def _show(self) -> None:
        items, values = self._items, self._values
        items.sort(key=lambda item: values(item)[self._by], reverse=self._falling)
        arrow = " ▾" if self._falling else " ▴"
        names = [name + arrow * (column == self._by) for column, name in enumerate(self._headings)]

        def cells(row: int) -> Sequence[str]:
            return [f"{each:.0%}" if isinstance(each, float) else str(each) for each in values(items[row])]

        self.show_rows(names, len(items), cells, self._wide_columns)
