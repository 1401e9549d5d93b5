"""The device, the memory in use, and the running job."""

import psutil
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStatusBar

from app.engine.engine import Engine, JobSlot
from app.widgets.controls import ElidedLabel, as_tooltip, button, holder, label, row
from app.widgets.progress import ProgressBar, describe
from core.jobs.events import Progress
from core.jobs.wording import file_size
from core.models.device_report import DeviceReport

_WORTH_SHOWING = 0.4  # seconds; quicker jobs would only flicker


class StatusBar(QStatusBar):
    def __init__(self, engine: Engine, uncancellable: JobSlot) -> None:
        super().__init__(sizeGripEnabled=False)
        self._engine, self._uncancellable = engine, uncancellable
        self._shown: JobSlot | None = None
        self._process = psutil.Process()
        self.device, self.memory = label("Device: …", "small"), label(role="small")
        self.advice, self.job = label(role="warning"), ElidedLabel(role="small")
        self._progress = ProgressBar()
        self.cancel = button("Cancel", self._cancel, "Cancel the running job.")
        policy = self.cancel.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.cancel.setSizePolicy(policy)
        layout = row(
            self.device, self.advice, self.memory, None, self.job, self._progress, self.cancel, spacing=14
        )
        layout.setContentsMargins(8, 0, 6, 0)
        self.addWidget(holder(layout), 1)
        self.advice.hide()
        timer = QTimer(self, interval=200)
        timer.timeout.connect(self._refresh)
        timer.start()
        self._refresh()

    def show_device(self, report: DeviceReport) -> None:
        self.device.setText(f"Device: {report.name or 'not available, see Settings'}")
        self.advice.setText((report.advice or "").partition(". ")[0])
        self.advice.setToolTip(as_tooltip(report.advice or ""))
        self.advice.setVisible(report.advice is not None)

    def _cancel(self) -> None:
        if self._shown:
            self._shown.cancel()

    def _refresh(self) -> None:
        self.memory.setText(f"Memory: {file_size(self._process.memory_info().rss)}")
        slots = [slot for slot in self._engine.busy_slots() if slot.seconds_running > _WORTH_SHOWING]
        self._shown = slots[0] if slots else None
        progress = (self._shown.progress or Progress("Waiting")) if self._shown else None
        self.job.setText(describe(progress) if progress else "")
        self._progress.setVisible(progress is not None)
        self.cancel.setVisible(self._shown not in (None, self._uncancellable))
        if progress:
            self._progress.show_progress(progress)
