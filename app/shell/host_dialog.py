"""Sets up another computer, shows its device, and lists or removes the files that are kept there."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from app.engine.context import Context
from app.widgets.cards import shares
from app.widgets.controls import ElidedLabel, button, column, confirm, described, holder, label, row
from app.widgets.forms.parts import form
from app.widgets.notice_bar import NoticeBar
from app.widgets.option_controls import Controls
from app.widgets.progress import describe
from app.widgets.state import as_value
from app.widgets.theme import theme
from core.doctor.results import Report
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Notice, Progress
from core.jobs.options import arguments_of, from_arguments
from core.jobs.requests import Request
from core.jobs.wording import file_size
from core.lanes import Failure, Lane
from core.remote.requests import HostFilesRequest, SetUpHostRequest
from core.remote.results import HostFiles, NeedsUpdate
from core.storage.hosts import Host, forget_host

_ABOUT = (
    "Models can run on a Linux computer that you reach with ssh, such as a GPU server or a Slurm cluster. "
    "Set up finds Clozelab there, or installs it in your home folder, which takes some minutes and gigabytes."
)
_GENERAL = ("host", "host_command", "gpus")


class HostDialog(QDialog):
    def __init__(self, context: Context, host: Host | None, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Another computer")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._context, self.controls = context, Controls(Host)
        boxes = {name: self.controls.suitable(name) for name in self.controls.parameters}
        for name, value in (arguments_of(host) if host else {}).items():
            as_value(boxes[name]).put(str(value) if name == "gpus" else value)
        self.notices, self.status = NoticeBar(), ElidedLabel(role="muted")
        self.report = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Report")
        self.report.setStyleSheet(f"font-size: {theme().px(13)}px")
        self.report.setPlaceholderText("Its device and the doctor's checks will be shown here.")
        self.set_up = button("Set up", self._set_up, "Connect, check its device, and work there.", "primary")
        self.update_button = button("Install this version", lambda: self._set_up(update=True))
        self.files = button("List files", self._list, "What Clozelab keeps there.")
        self.remove = button("Remove files…", self._remove, "Delete all that Clozelab keeps there.")
        self.forget = button("Forget", self._forget, "Take it off the list of devices. Its files stay.")
        settings = column(
            form(*(boxes[name] for name in _GENERAL)),
            label("On a cluster", "heading"),
            form(*(box for name, box in boxes.items() if name not in _GENERAL)),
            None,
        )
        body = shares((holder(settings), 2), (self.report, 3))
        tools = (self.files, self.remove, self.forget, self.status, self.update_button, self.set_up)
        buttons = row(*tools, button("Close", self.reject), stretch=self.status)
        self.setLayout(column(label(_ABOUT, "muted", wrap=True), self.notices, body, buttons, stretch=body))
        self.setContentsMargins(14, 12, 14, 12)
        self.resize(theme().px(940), theme().px(500))
        self.set_up.setDefault(True)
        self.update_button.hide()
        self.forget.setVisible(host is not None)
        self.job = context.slot(self, Lane.DOWNLOADS)
        self.notices.follow(self.job)
        self.job.received.connect(self._on_event)
        for signal in (self.job.started, self.job.ended):
            signal.connect(self._refresh)
        self.finished.connect(self.job.cancel)

    def _start(self, kind: type[Request], **more: bool) -> None:
        self.notices.clear(self)
        try:
            values = self.controls.read()
            self.job.start(from_arguments(kind, values | {"host": values["host"].strip()} | more))
        except ClozelabError as error:
            self.notices.add(self, Failure.of(error))

    def _set_up(self, *, update: bool = False) -> None:
        self.update_button.hide()
        self._start(SetUpHostRequest, update=update)

    def _list(self) -> None:
        self._start(HostFilesRequest)

    def _remove(self) -> None:
        question = (
            "Delete all of Clozelab's files on that computer? Models that are only there come here first."
        )
        confirm(self, question, "Remove", lambda: self._start(HostFilesRequest, remove=True))

    def _forget(self) -> None:
        forget_host(name := self.controls.read()["host"].strip())
        settings = self._context.settings
        self._context.change_settings(replace(settings, host="") if settings.host == name else settings)
        self.reject()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.status.setText(describe(event))
        elif isinstance(event, NeedsUpdate):
            self.update_button.show()
        elif isinstance(event, HostFiles):
            lines = [f"{file_size(size)}\t{name}" for name, size in event.files.items()] * (not event.removed)
            self.report.setPlainText("\n".join([f"In {event.folder}:", "", *(lines or ["Nothing."])]))
        elif isinstance(event, Report) and isinstance(request := event.request, SetUpHostRequest):
            self.report.setPlainText(f"{request.host.name}: {event.system['Device']}\n\n{event.text}")
            if len(event.checks) == event.total:
                verdict = f"{request.host.name} is now the Device. {event.text.splitlines()[-1]}"
                self.notices.add(self, Notice(verdict, warning=not event.passed))
                self.forget.show()
                self._context.change_settings(
                    replace(self._context.settings, device="auto", host=request.host.name)
                )

    def _refresh(self) -> None:
        self.status.setText("")
        for each in (self.set_up, self.files, self.remove, self.forget):
            each.setEnabled(not self.job.busy)
