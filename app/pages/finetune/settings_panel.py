"""The settings of a training run: the common ones in view, and the rest folded."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QToolButton, QWidget

from app.pages.finetune.data_panel import FILE_FILTER
from app.widgets.cards import Card
from app.widgets.controls import as_caption, described, holder, label, menu_button, shortened, whole_number
from core.jobs.errors import MAX_SEED, ClozelabError
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest


def _form(*controls: QWidget) -> QFormLayout:
    form = QFormLayout(verticalSpacing=4)
    form.setContentsMargins(0, 0, 0, 0)
    for control in controls:
        form.addRow(label(control.accessibleName(), "muted"), control)
    return form


class SettingsPanel(Card):
    def __init__(self, picker: QWidget) -> None:
        self.validation: Path | None = None
        self.epochs = whole_number(
            "Epochs",
            0,
            1000,
            0,
            "Passes over the data. Automatic is 3, or more for a small model on little data.",
        )
        self.epochs.setSpecialValueText("automatic")
        self.rate = described(
            QLineEdit(placeholderText="automatic"),
            "Learning rate",
            "The peak step size, such as 5e-5. It rises for a tenth of the steps, then falls to zero. "
            "Automatic suits the model's size.",
        )
        self.batch_size = whole_number("Batch size", 1, 1024, Recipe.batch_size, "Examples in each step.")
        self.max_length = whole_number(
            "Max tokens", 8, 4096, Recipe.max_length, "Longer training texts are cut to this, with a notice."
        )
        self.seed = whole_number(
            "Seed", 0, MAX_SEED, 0, "Fixes the split, the order of examples, dropout and the new head."
        )
        self._held_out = f"{FinetuneRequest.validation_share:.0%} held out"
        self.validation_button = menu_button(
            self._held_out,
            [
                (self._held_out, lambda: self.set_validation(None)),
                ("A separate file…", self._ask_for_validation),
            ],
            "Examples that are not trained on. They draw the validation curves and pick the best checkpoint.",
        )
        self.validation_button.setAccessibleName("Validation")

        advanced = holder(_form(self.rate, self.batch_size, self.max_length, self.seed))
        self.fold = described(QToolButton(), "Advanced settings")
        self.fold.setCheckable(True)
        self.fold.setText("▸ Advanced")
        self.fold.toggled.connect(advanced.setVisible)
        self.fold.toggled.connect(lambda shown: self.fold.setText("▾ Advanced" if shown else "▸ Advanced"))
        super().__init__(
            label("2  Model and training", "heading"),
            picker,
            _form(self.epochs, self.validation_button),
            self.fold,
            advanced,
        )
        advanced.hide()

    def recipe(self) -> Recipe:
        typed = self.rate.text().strip()
        try:
            rate = float(typed.replace(",", ".")) if typed else None
        except ValueError:
            raise ClozelabError(
                f"The learning rate “{typed}” is not a number. Write it like 5e-5, or leave it empty."
            ) from None
        return Recipe(
            epochs=self.epochs.value() or None,
            batch_size=self.batch_size.value(),
            learning_rate=rate,
            max_length=self.max_length.value(),
            seed=self.seed.value(),
        )

    def set_validation(self, path: Path | None) -> None:
        self.validation = path
        name = shortened(self, path.name, 120) if path else self._held_out
        self.validation_button.setText(as_caption(name))

    def _ask_for_validation(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Validation texts and labels", "", FILE_FILTER)
        if name:
            self.set_validation(Path(name))
