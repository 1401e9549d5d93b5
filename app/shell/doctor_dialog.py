"""Checks this computer, and shows a report to copy."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from app.engine.context import Context
from app.widgets.controls import ElidedLabel, button, column, described, label, row
from app.widgets.notice_bar import NoticeBar
from app.widgets.theme import theme
from core.doctor.requests import DoctorRequest
from core.doctor.results import Report
from core.jobs.events import Event, Progress
from core.lanes import Lane

_ABOUT = (
    "A small job of each kind runs on the chosen device and on the plain CPU, and their numbers are compared."
)


class DoctorDialog(QDialog):
    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check this computer")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.notices, self.status = NoticeBar(), ElidedLabel("Waiting for other work to end…", "muted")
        self.report = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Report")
        family = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        self.report.setStyleSheet(f"font-family: '{family}'; font-size: {theme().px(13)}px")
        copy = button(
            "Copy the report", lambda: QGuiApplication.clipboard().setText(self.report.toPlainText())
        )
        buttons = row(self.status, copy, button("Close", self.reject), stretch=self.status)
        layout = column(self.notices, label(_ABOUT, wrap=True), self.report, buttons, stretch=self.report)
        layout.setContentsMargins(12, 12, 12, 12)
        self.setLayout(layout)
        self.resize(theme().px(900), theme().px(620))
        self._job = context.slot(self, Lane.LONG)
        self.notices.follow(self._job)
        self._job.received.connect(self._on_event)
        self._job.ended.connect(lambda: self.status.setText(""))
        self.finished.connect(self._job.cancel)
        self._job.start(DoctorRequest(context.settings.device))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Report):
            self.report.setPlainText(event.text)
        elif isinstance(event, Progress):
            self.status.setText(f"{event.label} ({event.done + 1} of {event.total})")
