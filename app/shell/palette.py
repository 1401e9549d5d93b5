"""The command palette: type a few letters of an action, a view, a setting or a term, and press Enter."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QMainWindow

from app.shell.finding import Entry, matching
from app.widgets.cards import Results
from app.widgets.controls import column, line_edit
from app.widgets.table_view import TableView
from app.widgets.theme import theme

_MOVING = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class Palette(QDialog):
    def __init__(self, window: QMainWindow, every: Iterable[Entry]) -> None:
        super().__init__(window)
        self.setWindowTitle("Find anything")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._every = self._found = list(every)
        self.search = line_edit("Command", "Type a few words, and press Enter")
        self.table = TableView("Commands", grows=False)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.results = Results(self.table, "")
        layout = column(self.search, self.results, stretch=self.results)
        layout.setContentsMargins(10, 10, 10, 10)
        self.setLayout(layout)
        self.resize(theme().px(900), theme().px(440))
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._run)
        self.table.clicked.connect(self._run)
        self._filter()

    def _filter(self) -> None:
        self._found = matching(self._every, self.search.text())
        rows = [(each.way, each.aside) for each in self._found]
        self.table.show_rows(("Where", "Keys or meaning"), len(rows), rows.__getitem__, (0, 1))
        self.table.selectRow(0)
        if rows:
            self.results.show_view()
        else:
            self.results.show_hint(
                f"Nothing matches “{self.search.text().strip()}”. Try fewer or shorter words."
            )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVING:
            self.table.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _run(self) -> None:
        if self._found:
            entry = self._found[max(0, self.table.currentIndex().row())]
            self.accept()
            entry.run()
