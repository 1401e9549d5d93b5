"""Asks for a new criterion to rate."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from app.widgets.controls import choice, column, line_edit
from app.widgets.forms.parts import form
from core.evaluation.comparison import Criterion

_KINDS = {f"A scale from 1 to {top}": Criterion("", "scale", 1, top) for top in (5, 2, 3, 4, 6, 7, 10)} | {
    "A scale from 0 to 100": Criterion("", "scale", 0, 100),
    "A against B": Criterion("", "pair", 0, 1),
}


class CriterionDialog(QDialog):
    def __init__(self, parent: QWidget, use: Callable[[Criterion], object]) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("New criterion")
        self.name = line_edit("Name", "Accuracy")
        self.question = line_edit("Question", "Does it keep to the input's facts?")
        self.question.setMinimumWidth(self.fontMetrics().averageCharWidth() * 45)
        self.kind = choice("Answer", _KINDS, "On a scale, more is better.")
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        confirm = buttons.button(QDialogButtonBox.StandardButton.Ok)
        confirm.setEnabled(False)
        self.name.textChanged.connect(lambda text: confirm.setEnabled(bool(text.strip())))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: use(self._criterion()))
        layout = column(form(self.name, self.question, self.kind), buttons, spacing=12)
        layout.setContentsMargins(14, 14, 14, 14)
        self.setLayout(layout)

    def _criterion(self) -> Criterion:
        name, question = (" ".join(box.text().split()) for box in (self.name, self.question))
        return _KINDS[self.kind.currentText()]._replace(name=name, question=question)
