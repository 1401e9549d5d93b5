"""Says which heads and layers are off. It takes the place of a page's hint, so that nothing moves."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QWidget

from app.engine.context import Context
from app.widgets.controls import ElidedLabel, as_tooltip, button, row
from app.widgets.forms.model_picker import ModelPicker
from core.jobs.wording import listed
from core.models.sources.catalogue import model_title
from core.models.units import COUNTING, unit_names


class OffBanner(QFrame):
    changed = Signal(bool)  # whether anything is off

    def __init__(self, context: Context, pickers: Sequence[ModelPicker], hint: QWidget) -> None:
        super().__init__()
        self._switches, self._pickers, self._hint = context.switches, pickers, hint
        self._where = ""
        self.setProperty("role", "warning")
        self.text = ElidedLabel()
        self.undo = button("Switch on", self._undo, "Switch every head and layer back on.")
        layout = row(self.text, self.undo, stretch=self.text)
        layout.setContentsMargins(8, 0, 0, 0)
        self.setLayout(layout)
        self.hide()
        for signal in (self._switches.changed, *(each.changed for each in pickers)):
            signal.connect(self.refresh)

    def say_where(self, where: str) -> None:
        """For a page on which only some results have the units off."""
        if where != self._where:
            self._where = where
            self.refresh()

    def refresh(self) -> None:
        off = {each.name: units for each in self._pickers if (units := self._switches.off(each.name))}
        several = len(self._pickers) > 1
        parts = (
            f"Off{f' in {model_title(name)}' if several else self._where}: {listed(unit_names(units), 40)}"
            for name, units in off.items()
        )
        self.text.setText(". ".join(parts))
        self.text.setToolTip(as_tooltip(f"{self.text.text()}. {COUNTING}"))
        self._hint.setVisible(not off)
        self.setVisible(bool(off))
        self.changed.emit(bool(off))

    def _undo(self) -> None:
        for picker in self._pickers:
            self._switches.set_off(picker.name, ())
