"""A filter's slider, for speed, beside a box for exact values."""

import math

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.pages.decoding.options import setting_box
from app.widgets.cards import shares
from app.widgets.controls import slider
from core.decoding.strategies import OPTIONS


class Dial(QWidget):
    """The sliders of top-k, epsilon and eta are logarithmic, with "off" at one end."""

    moved = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self.box = name, setting_box(name)
        self.slider = slider(OPTIONS[name].caption, OPTIONS[name].tip, 300 if name == "temperature" else 100)
        self.slider.setPageStep(10)
        self.box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setLayout(shares((self.slider, 1), (self.box, 1)))
        self.slider.valueChanged.connect(lambda place: self._set(self._value_at(place)))
        self.box.valueChanged.connect(self._on_box)

    def _value_at(self, place: int) -> float:
        if self._name == "top-k":
            return 0 if place == 100 else round(10 ** (place / 25))
        if self._name in ("epsilon", "eta"):
            return float(f"{10 ** (place / 20 - 5):.2g}") if place else 0
        return place / 100

    def _place_of(self, value: float) -> float:
        if self._name == "top-k":
            return min(99, 25 * math.log10(value)) if value else 100
        if self._name in ("epsilon", "eta"):
            return max(1, 20 * (math.log10(value) + 5)) if value else 0
        return 100 * value

    def _set(self, value: float) -> None:
        with QSignalBlocker(self.box):
            self.box.setValue(value)  # type: ignore[arg-type]
        self.moved.emit()

    def _on_box(self) -> None:
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(self._place_of(self.box.value())))
        self.moved.emit()

    def show_value(self, value: float) -> None:
        with QSignalBlocker(self):
            self._set(value)
            self._on_box()
