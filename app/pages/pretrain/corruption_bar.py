"""How much is hidden and how: shared by the preview and by training."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QWidget

from app.widgets.controls import label, named, number, row
from app.widgets.option_controls import Controls
from core.text.corruption import Corruption


def _percent(name: str, lowest: int, highest: int, tip: str) -> QDoubleSpinBox:
    box = number(name, lowest, highest, lowest, tip, 5)
    box.setSuffix("%")
    return box


class CorruptionBar(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.rate = _percent("Chosen", 1, 90, "The share of the tokens that the model must predict.")
        self.masked = _percent("Masked", 0, 100, "Of the chosen tokens, the share that becomes [MASK].")
        self.random = _percent("Random", 0, 100, "Of the chosen tokens, the share that becomes a random one.")
        self.kept = label(role="muted")
        self.span = Controls(Corruption).number("span", 1)
        self.setLayout(
            row(*map(named, (self.rate, self.masked, self.random)), self.kept, named(self.span), spacing=10)
        )
        self.show_corruption(Corruption())
        for box in (self.rate, self.span):
            box.valueChanged.connect(self.changed)
        self.masked.valueChanged.connect(lambda: self._share(self.masked, self.random))
        self.random.valueChanged.connect(lambda: self._share(self.random, self.masked))

    def _share(self, changed: QDoubleSpinBox, other: QDoubleSpinBox) -> None:
        with QSignalBlocker(other):
            other.setValue(min(other.value(), 100 - changed.value()))
        self.kept.setText(f"Kept {self.corruption().shares[2]:.0%}")
        self.changed.emit()

    def corruption(self) -> Corruption:
        masked, random = self.masked.value(), self.random.value()
        shares = masked / 100, random / 100, max(0, round(100 - masked - random, 6)) / 100
        return Corruption(
            self.rate.value() / 100, shares, max(1, self.span.value()) if self.span.value() else None
        )

    def show_corruption(self, corruption: Corruption) -> None:
        for box, share in zip(
            (self.rate, self.masked, self.random), (corruption.rate, *corruption.shares), strict=False
        ):
            box.setValue(100 * share)
        self.span.setValue(corruption.span or 0)
        self._share(self.masked, self.random)
