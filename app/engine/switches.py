"""Which heads and layers are off in each model. Every page follows it."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QObject, Signal

from core.models.units import Unit, Units, covering, in_order, parse_units


class Switches(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._off: dict[str, Units] = {}  # by a picker's name, which stands for all of a run's snapshots

    def off(self, model: str) -> Units:
        return self._off.get(model, ())

    def set_off(self, model: str, units: Sequence[Unit]) -> None:
        self._change(self._off | {model: in_order(units)})

    def toggle(self, model: str, unit: Unit) -> None:
        """A head that is off with its whole layer comes back with it."""
        off = self.off(model)
        self.set_off(model, list({*off} ^ {*(covering(off, unit) or [unit])}))

    def stored(self) -> dict[str, list[str]]:
        return {model: list(map(str, units)) for model, units in self._off.items()}

    def restore(self, stored: Mapping[str, Sequence[str]]) -> None:
        if not all(isinstance(units, list) for units in stored.values()):
            raise TypeError(stored)
        self._change({model: parse_units(units) for model, units in stored.items()})

    def _change(self, off: Mapping[str, Units]) -> None:
        if (wanted := {model: units for model, units in off.items() if units}) != self._off:
            self._off = wanted
            self.changed.emit()
