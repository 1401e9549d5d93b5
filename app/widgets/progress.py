"""A job's progress as a bar and as words."""

from PySide6.QtWidgets import QProgressBar

from core.jobs.events import Progress
from core.jobs.wording import file_size

_STEPS = 1000  # a byte count would overflow the bar's int


class ProgressBar(QProgressBar):
    def __init__(self) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName("Progress")
        self.setFixedWidth(140)

    def show_progress(self, progress: Progress) -> None:
        self.setMaximum(_STEPS if progress.total else 0)
        self.setValue(_STEPS * min(progress.done, progress.total) // max(1, progress.total))


def describe(progress: Progress) -> str:
    if progress.in_bytes and progress.total >= 1e6:
        return f"{progress.label}: {file_size(progress.done)} of {file_size(progress.total)}"
    if progress.total and not progress.in_bytes:
        return f"{progress.label}: {progress.done:,} of {progress.total:,}"
    return f"{progress.label}…"
