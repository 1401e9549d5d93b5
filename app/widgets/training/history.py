"""A run's logged numbers as curves, and the controls that every plot of them has."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.widgets.controls import IconButton, check_box, named, row, slider
from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.theme import theme
from core.tasks.spec import metric_scale, metric_title
from core.training.events import StepDone, Validated

TRAINING_LOSS, VALIDATION_LOSS = "Training loss", "Validation loss"
_OF_A_STEP = {"loss": TRAINING_LOSS, "learning_rate": "Learning rate", "gradient_norm": "Gradient norm"}
NOISY = (TRAINING_LOSS, "Gradient norm")


def validation_title(name: str) -> str:
    return VALIDATION_LOSS if name == "loss" else metric_title(name) + " (%)" * (metric_scale(name) > 1)


class History:
    """Of the validation sets, only the first."""

    def __init__(self, rows: Iterable[Mapping[str, Any]] = ()) -> None:
        self._curves: defaultdict[str, tuple[array[float], array[float]]] = defaultdict(
            lambda: (array("d"), array("d"))
        )
        self.metrics: list[str] = []
        self.parts: list[str] = []  # of the training loss
        for each in rows:
            self.add(each)

    def add(self, logged: Mapping[str, Any]) -> None:
        if logged.get("validation"):
            return
        for name, value in logged.items():
            if name in ("step", "validation"):
                continue
            if "validation" in logged:
                title = validation_title(name)
                self.metrics += [title] * (title not in self.metrics and name != "loss")
            else:
                title = _OF_A_STEP.get(name) or metric_title(name)
                self.parts += [title] * (title not in self.parts and name not in _OF_A_STEP)
            steps, values = self._curves[title]
            steps.append(logged["step"])
            values.append(math.nan if value is None else value * metric_scale(name))

    def add_event(self, event: StepDone | Validated) -> None:
        if isinstance(event, StepDone):
            self.add({name: getattr(event, name) for name in ("step", *_OF_A_STEP)} | dict(event.parts))
        else:
            for first in event.results[:1]:
                self.add({"step": event.step, "validation": 0, "loss": first.loss, **first.metrics})

    def curve(self, title: str, window: int = 1) -> tuple[Sequence[float], Sequence[float]]:
        """Means of the last `window` values. Copies, since an array that a plot looks into cannot grow."""
        steps, values = self._curves[title]
        if window <= 1 or not values:
            return steps[:], values[:]
        sums = np.cumsum([0.0, *np.nan_to_num(values)])
        ends = np.arange(1, len(values) + 1)
        starts = (ends - window).clip(0)
        return steps[:], array("d", (sums[ends] - sums[starts]) / (ends - starts) + 0 * np.array(values))


class CurveTools(QWidget):
    changed = Signal()

    def __init__(self, *plots: CurvePlot) -> None:
        super().__init__()
        self.smoothing = slider("Smooth", "A moving average over up to a fifth of the run.", 20)
        self.smoothing.setValue(4)
        self.smoothing.setFixedWidth(theme().px(90))
        self.log = check_box("Log scale", "Equal ratios take equal heights.")
        whole = IconButton("fit-to-screen-outline", "Show all. The wheel zooms, and a drag pans.")
        self.setLayout(row(named(self.smoothing), self.log, whole, spacing=10))
        self.smoothing.valueChanged.connect(self.changed)
        for plot in plots:
            self.log.toggled.connect(plot.set_log)
            whole.clicked.connect(plot.show_all)

    def window_for(self, steps: int) -> int:
        return round(max(steps, 100) * self.smoothing.value() / 100)
