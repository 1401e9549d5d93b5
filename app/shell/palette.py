"""The command palette: type a few letters of any action, and press Enter."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QMainWindow

from app.shell.actions import every_action
from app.widgets.controls import column, line_edit
from app.widgets.table_view import TableView
from app.widgets.theme import theme

_MOVING = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class Palette(QDialog):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self.setWindowTitle("Find a command")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._every = self._found = list(every_action(window.menuBar()))
        self.search = line_edit("Command", "Type a few words, and press Enter")
        self.table = TableView("Commands", grows=False)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = column(self.search, self.table, stretch=self.table)
        layout.setContentsMargins(10, 10, 10, 10)
        self.setLayout(layout)
        self.resize(theme().px(680), theme().px(440))
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._run)
        self.table.clicked.connect(self._run)
        self._filter()

    def _filter(self) -> None:
        typed = self.search.text().casefold()
        found = [each for each in self._every if all(word in each[0].casefold() for word in typed.split())]
        # What ends with the very words comes first: "undo" means Undo.
        self._found = sorted(found, key=lambda each: not each[0].casefold().endswith(f"› {typed.strip()}"))
        rows = [
            (way, action.shortcut().toString(QKeySequence.SequenceFormat.NativeText))
            for way, action in self._found
        ]
        self.table.show_rows(("Command", "Keys"), len(rows), rows.__getitem__, 0)
        self.table.selectRow(0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _MOVING:
            self.table.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _run(self) -> None:
        if self._found:
            action = self._found[max(0, self.table.currentIndex().row())][1]
            self.accept()
            action.trigger()
