"""Times how long a view takes to answer a scroll or a mouse move, painting included."""

import statistics
import time
from collections.abc import Callable

from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication

_FRAMES = 40


def frame_time(act: Callable[[float], object]) -> float:
    """The median milliseconds for `act(share)`, as the share goes from 0 to 1."""
    times = []
    for frame in range(1, _FRAMES + 1):
        started = time.perf_counter()
        act(frame / (_FRAMES + 1))
        QApplication.processEvents()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def scrolling(view: QAbstractScrollArea) -> float:
    bar = view.verticalScrollBar()

    def scroll(share: float) -> None:
        bar.setValue(round(share * bar.maximum()))
        view.viewport().update()  # even where the step is too small to move it

    return frame_time(scroll)


def hovering(view: QAbstractScrollArea) -> float:
    def move(share: float) -> None:
        at, none = (
            QPointF(share * view.viewport().width(), share * view.viewport().height()),
            Qt.MouseButton.NoButton,
        )
        event = QMouseEvent(QEvent.Type.MouseMove, at, at, none, none, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(view.viewport(), event)
        view.viewport().update()

    return frame_time(move)
