"""A form for any operation, made from its options. So an operation needs no view to be used in the window."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QMenu, QWidget

from app.commands.copying import command_line
from app.engine.context import Context
from app.widgets.cards import Results, scrolling, shares
from app.widgets.controls import ElidedLabel, button, column, described, empty_menu, holder, label, row
from app.widgets.export import quoting
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.forms.parts import form
from app.widgets.notice_bar import NoticeBar
from app.widgets.option_controls import Controls
from app.widgets.progress import describe
from app.widgets.table_view import TableView
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Unavailable
from core.jobs.options import REQUIRED, from_arguments, parameters_of
from core.jobs.requests import Operation, Result, TrainingRequest
from core.jobs.tables import cell_text, column_names
from core.lanes import Failure, Lane
from core.models.sources.catalogue import Need
from core.operations import OPERATIONS
from core.storage.compute import Compute


def offer_operations(context: Context, parent: QWidget, menu: QMenu) -> None:
    """Training is left to its pages, which keep a queue and draw the curves."""
    empty_menu(menu)
    for name, operation in sorted(OPERATIONS.items()):
        if not issubclass(operation, TrainingRequest):
            title = name.replace("_", " ").capitalize()
            menu.addAction(f"{title}…", partial(_open, context, title, operation, parent))


def _open(context: Context, title: str, operation: type[Operation], parent: QWidget) -> None:
    OperationDialog(context, title, operation, parent).open()


class OperationDialog(QDialog):
    def __init__(self, context: Context, title: str, operation: type[Operation], parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self._context, self._operation, self.controls = context, operation, Controls(operation)
        self.pickers: dict[str, ModelPicker] = {}
        self.outcome: Result | None = None
        # The device and the precision are those of Settings.
        shared = parameters_of(Compute) if "packing" in self.controls.parameters else {}
        boxes = [self._control(name) for name in self.controls.parameters if name not in shared]
        self.notices, self.table, self.status = (
            NoticeBar(),
            TableView(title, grows=False),
            ElidedLabel(role="small"),
        )
        self.results = Results(self.table, "Press Run.")
        self.run_button = button("Run", self._run_or_stop, role="primary")
        self.copy_button = button("Copy as command", self._copy, "For the result that is shown.")
        self.copy_button.setEnabled(False)
        settings = scrolling(holder(column(form(*boxes), None)))
        body = shares((settings, 2), (self.results, 3))
        about, close = label(str(operation.__doc__), "muted", wrap=True), button("Close", self.close)
        banners = [picker.banner for picker in self.pickers.values()]
        buttons = row(self.status, self.copy_button, self.run_button, close, stretch=self.status)
        self.setLayout(column(about, *banners, self.notices, body, buttons, stretch=body))
        self.setContentsMargins(14, 12, 14, 12)
        self.resize(theme().px(980), theme().px(560))
        self.job = context.slot(self, Lane.LONG)
        self.notices.follow(self.job)
        self.job.received.connect(self._on_event)
        for signal in (self.job.started, self.job.ended):
            signal.connect(self._refresh)
        self.finished.connect(self.job.cancel)

    def _control(self, name: str) -> QWidget:
        parameter = self.controls.parameters[name]
        if parameter.option.role != "model" or parameter.values is not None:
            return self.controls.suitable(name)
        usual = parameter.default if isinstance(parameter.default, str) else ""
        unset = "Choose a model" if parameter.default else "none"
        self.pickers[name] = ModelPicker(
            self._context, Need(), usual, unset=unset, optional=not parameter.default
        )
        return described(self.pickers[name], parameter.caption, parameter.option.help)

    def _request(self) -> Operation:
        values = asdict(self._context.settings.compute) | self.controls.read()
        for name, parameter in self.controls.parameters.items():
            if (picker := self.pickers.get(name)) and (picker.name or parameter.default):
                if picker.model is None:
                    raise ClozelabError(f"Choose or download the {parameter.caption.lower()} first.")
                values[name] = picker.model
            elif parameter.default is REQUIRED and values[name] in ("", (), Path()):
                raise ClozelabError(f"Fill in “{parameter.caption}”.")
        request: Operation = from_arguments(self._operation, values)
        return request

    def _run_or_stop(self) -> None:
        self.notices.clear(self)
        if self.job.busy:
            self.job.cancel()
            return
        try:
            self.job.start(self._request())
        except (ClozelabError, OSError) as error:
            self.notices.add(self, Failure.of(error))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Unavailable):
            self.results.show_hint(event.reason)
        elif isinstance(event, self._operation.result):
            self.outcome, rows = event, event.overview
            names = column_names(rows)
            cells = [[cell_text(each.get(name)) for name in names] for each in rows]
            self.table.show_rows(names, len(cells), cells.__getitem__, range(len(names)))
            self.results.show_view()
        self._refresh()

    def _refresh(self) -> None:
        self.run_button.setText("Stop" if self.job.busy else "Run")
        self.copy_button.setEnabled(self.outcome is not None)
        self.status.setText(describe(self.job.progress) if self.job.progress else "Waiting…" * self.job.busy)

    def _copy(self) -> None:
        assert self.outcome
        assert isinstance(self.outcome.request, Operation)
        words = command_line(self.outcome.request, self._context.settings.host)
        QGuiApplication.clipboard().setText(quoting.as_text(words))
