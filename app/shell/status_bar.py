"""The device, the memory in use, and the running jobs."""

import psutil
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStatusBar, QWidget

from app.engine.engine import Engine, JobSlot
from app.widgets.controls import ElidedLabel, as_tooltip, button, holder, label, row
from app.widgets.progress import ProgressBar, describe
from core.jobs.events import Progress
from core.jobs.wording import file_size
from core.lanes import Lane
from core.nn.device_report import DeviceReport

_WORTH_SHOWING = 0.4  # seconds; quicker jobs would only flicker


class _JobIndicator(QWidget):
    def __init__(self, action: str) -> None:
        super().__init__()
        self._slot: JobSlot | None = None
        self.text, self._progress = ElidedLabel(role="small"), ProgressBar()
        self.cancel = button(action, lambda: self._slot.cancel() if self._slot else None)
        policy = self.cancel.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.cancel.setSizePolicy(policy)
        self.setLayout(row(self.text, self._progress, self.cancel))

    def follow(self, slot: JobSlot | None, *, cancellable: bool = True, note: str = "") -> None:
        self._slot = slot
        progress = (slot.progress or Progress("Waiting")) if slot else None
        self.text.setText(describe(progress) + note if progress else "")
        self._progress.setVisible(progress is not None)
        self.cancel.setVisible(progress is not None and cancellable)
        if progress:
            self._progress.show_progress(progress)


class StatusBar(QStatusBar):
    """Training has a place and a button of its own, so that it is never cancelled in another job's stead."""

    def __init__(self, engine: Engine, uncancellable: JobSlot) -> None:
        super().__init__(sizeGripEnabled=False)
        self._engine, self._uncancellable = engine, uncancellable
        self._process = psutil.Process()
        self.device, self.memory = label("Device: …", "small"), label(role="small")
        self.advice, self.precision = label(role="warning"), label(role="small")
        self.long_work, self.other_work = _JobIndicator("Cancel run"), _JobIndicator("Cancel")
        layout = row(
            self.device,
            self.advice,
            self.precision,
            self.memory,
            self.long_work,
            None,
            self.other_work,
            spacing=14,
        )
        layout.setContentsMargins(8, 0, 6, 0)
        self.addWidget(holder(layout), 1)
        self.advice.hide()
        timer = QTimer(self, interval=200)
        timer.timeout.connect(self._refresh)
        timer.start()
        self._refresh()

    def show_host(self, host: str, state: str) -> None:
        if host:
            self.device.setText(f"Device: {host}, {state}")

    def show_device(self, report: DeviceReport, host: str = "") -> None:
        self.device.setText(
            f"Device: {report.name or 'not available, see Settings'}" + f" on {host}" * bool(host)
        )
        self.precision.setText(f"Precision: {report.precision}")
        self.advice.setText((report.advice or "").partition(". ")[0])
        self.advice.setToolTip(as_tooltip(report.advice or ""))
        self.advice.setVisible(report.advice is not None)

    def _refresh(self) -> None:
        self.memory.setText(f"Memory: {file_size(self._process.memory_info().rss)}")
        slots = [slot for slot in self._engine.busy_slots() if slot.seconds_running > _WORTH_SHOWING]
        long = next((slot for slot in slots if slot.lane is Lane.LONG), None)
        other = next((slot for slot in slots if slot.lane is not Lane.LONG), None)
        paused = not self._engine.host and any(slot.lane is Lane.INTERACTIVE for slot in slots)
        self.long_work.follow(long, note=" (paused)" if paused else "")
        self.long_work.setVisible(long is not None)
        self.other_work.follow(other, cancellable=other is not self._uncancellable)
