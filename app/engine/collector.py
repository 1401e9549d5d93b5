"""Collects garbage on the window's thread only: a QObject destroyed on another one can crash Qt."""

import gc
from functools import cache

from PySide6.QtCore import QObject, QTimer


@cache
def freeze_once() -> None:
    """Once torch is loaded: its many objects live for ever, and scanning them would stall the window."""
    gc.freeze()


class GarbageCollector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        timer = QTimer(self, interval=500)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        due = [count > limit for count, limit in zip(gc.get_count(), gc.get_threshold(), strict=True)]
        if due[0]:
            gc.collect(2 if all(due) else 1 if due[1] else 0)
