"""The columns' token probabilities, laid over each other."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QTimer

from app.widgets.line_plot import LinePlot
from app.widgets.plot import Series

_WINDOW = 8  # tokens; single probabilities jump too much to compare
_REDRAW_MILLISECONDS = 500  # painting takes a core away from the model


class ProbabilityPlot(LinePlot):
    def __init__(self) -> None:
        super().__init__("Token", f"Mean p, last {_WINDOW}", (0, 1))
        self.series: list[Series] = []
        self._columns: Sequence[Sequence[float]] = ()
        self._timer = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._timer.timeout.connect(self._redraw)

    def begin(self, names: Sequence[str]) -> None:
        self._timer.stop()
        self.series = [Series(name, index, symbols=True) for index, name in enumerate(names)]
        self.set_series(self.series)

    def show_columns(self, log_probabilities: Sequence[Sequence[float]]) -> None:
        self._columns = log_probabilities
        if not self._timer.isActive():
            self._timer.start()

    def _redraw(self) -> None:
        for series, values in zip(self.series, self._columns, strict=True):
            steps = np.arange(1, len(values) + 1)
            sums = np.convolve(np.exp(values), np.ones(_WINDOW))[: len(values)]
            self.set_points(series, steps.tolist(), (sums / np.minimum(steps, _WINDOW)).tolist())
        self.set_x_range(1, max(_WINDOW, *map(len, self._columns)))
