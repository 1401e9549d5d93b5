"""Moves a page's model through the snapshots of its pre-training. It shows only if there are some."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSlider, QWidget

from app.engine.context import Context
from app.widgets.controls import as_tooltip, label, named, row, slider
from app.widgets.forms.model_picker import ModelPicker
from core.jobs.errors import ClozelabError
from core.models.sources.catalogue import hub_snapshots
from core.storage.runs import Run

_QUICK = (
    "This run had the quick start: at step 0 the heads already look at neighbouring tokens, and the output "
    "already has the token frequencies. Neither was learned."
)


class SnapshotSlider(QWidget):
    def __init__(self, context: Context, picker: ModelPicker) -> None:
        super().__init__()
        self._picker = picker
        self._snapshots: dict[int, str] = {}
        self._best: int | None = None
        self._moved_to: int | None = None  # until then, the best step
        self.slider = slider("Snapshot", "The model as it was at this step of its pre-training.")
        self.slider.setTickPosition(QSlider.TickPosition.TicksBelow)
        self.caption, self.start = label(), label("Quick start: heads began on neighbours", "small")
        self.start.setToolTip(as_tooltip(_QUICK))
        self.setLayout(row(named(self.slider), self.caption, self.start, spacing=12))
        self.hide()
        self.slider.valueChanged.connect(self._on_move)
        picker.chosen.connect(self._on_chosen)
        for signal in (picker.changed, context.models_changed):
            signal.connect(self._read)

    @property
    def step(self) -> int | None:
        """Where the user has moved it."""
        return self._moved_to

    def move_to(self, step: int | None) -> None:
        self._moved_to = None if step is None else int(step)
        self._read()

    def _on_chosen(self) -> None:
        self._moved_to = None
        self._read()

    def _read(self) -> None:
        self._snapshots = hub_snapshots(self._picker.name)
        if self._snapshots:  # the last is the model itself
            self._best = max(self._snapshots)
            self._snapshots[self._best] = self._picker.name
        self.start.hide()
        with suppress(ClozelabError, OSError, LookupError, TypeError):
            if Path(self._picker.name).is_absolute():
                run = Run.open(Path(self._picker.name))
                self._best = run.record["best"]["step"]
                self._snapshots = {step: str(folder) for step, folder in run.snapshots.items()}
                self.start.setVisible(run.record["settings"].get("start") == "quick")
        steps = list(self._snapshots)
        self.setVisible(len(steps) > 1)
        if not steps:
            return
        wanted = self._best or 0 if self._moved_to is None else self._moved_to
        nearest = min(steps, key=lambda step: abs(step - wanted))
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(len(steps) - 1)
            self.slider.setValue(steps.index(nearest))
        self.caption.setMinimumWidth(
            self.fontMetrics().horizontalAdvance(f"step {steps[-1]:,} of {steps[-1]:,} (best) ")
        )
        self._on_move(steps.index(nearest), by_hand=False)

    def _on_move(self, index: int, *, by_hand: bool = True) -> None:
        steps = list(self._snapshots)
        step = steps[index]
        if by_hand:
            self._moved_to = step
        is_best = step == self._best and self._snapshots[step] != self._picker.name
        self.caption.setText(f"step {step:,} of {steps[-1]:,}" + " (best)" * is_best)
        self._picker.use_snapshot(self._snapshots[step])
