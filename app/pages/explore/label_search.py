"""A list of labels that typing narrows, and that takes a new one."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QListWidget, QListWidgetItem, QWidget

from app.widgets.cards import Card
from app.widgets.controls import column, described, line_edit
from app.widgets.theme import theme
from core.data.labels.names import label_key

_MOST_LISTED = 500
_LABEL = Qt.ItemDataRole.UserRole


class LabelSearch(QDialog):
    picked = Signal(str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self._labels: Sequence[str] = ()
        self._given: Collection[str] = ()
        self.query = line_edit("Label", "Search, or type a new label")
        self.found = described(QListWidget(), "Labels")
        self.found.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(Card(self.query, self.found)))
        self.query.textChanged.connect(self._list)
        self.query.returnPressed.connect(self._pick)
        self.found.itemClicked.connect(self._pick)

    def offer(self, labels: Sequence[str], given: Collection[str], over: QWidget, typed: str = "") -> None:
        """It opens in the lower right corner of `over`."""
        self._labels, self._given = labels, given
        self.query.setText(typed)
        self.query.selectAll()
        self._list()
        self.resize(theme().px(340), theme().px(300))
        corner = over.mapToGlobal(over.rect().bottomRight())
        self.move(corner.x() - self.width(), corner.y() - self.height())
        self.show()
        self.query.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.found.keyPressEvent(event)  # if it were sent, the list would hand it back at either end
            event.accept()
        else:
            super().keyPressEvent(event)

    def _list(self) -> None:
        typed = self.query.text().strip()
        words = typed.casefold().split()
        matches = [each for each in self._labels if all(word in each.casefold() for word in words)]
        matches.sort(key=lambda each: label_key(each) != label_key(typed))
        captions = {each: "✓ " * (each in self._given) + each for each in matches[:_MOST_LISTED]}
        if typed and label_key(typed) not in map(label_key, self._labels):
            captions[typed] = f"New label “{typed}”"
        self.found.clear()
        for label, caption in captions.items():
            item = QListWidgetItem(caption, self.found)
            item.setData(_LABEL, label)
        self.found.setCurrentRow(0)

    def _pick(self) -> None:
        if item := self.found.currentItem():
            self.close()
            self.picked.emit(item.data(_LABEL))
