"""The Runs page: everything that has been trained, to compare, go on with, export or delete."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QItemSelectionModel, QSignalBlocker, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QPushButton

from app.engine.context import Context
from app.engine.engine import JobSlot
from app.pages.runs.comparison import Comparison
from app.widgets.cards import Results
from app.widgets.controls import (
    ElidedLabel,
    ask_for_text,
    button,
    column,
    confirm,
    empty_menu,
    holder,
    menu_button,
    row,
)
from app.widgets.forms.exporting import add_exports
from app.widgets.forms.file_dialogs import ask_for_folder
from app.widgets.page import Page
from app.widgets.table_view import TableView
from app.widgets.training.history import History
from core.jobs.events import Event
from core.jobs.requests import Request
from core.jobs.wording import counted, file_size, listed
from core.lanes import Lane
from core.remote.requests import DeleteRunsRequest, FetchRunRequest
from core.training.library import (
    AddRunRequest,
    HistoriesRead,
    ListRunsRequest,
    ReadHistoriesRequest,
    RenameRunRequest,
    RunsListed,
    RunSummary,
)

_COLUMNS = ("Run", "Name", "Task", "Started", "Status", "Score", "Disk")
_REFRESH_MILLISECONDS = 3000  # runs also change in other windows and commands
_MOST_COMPARED = 8


class RunsPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.runs: tuple[RunSummary, ...] = ()
        self.table = TableView("Runs", grows=False)
        self.comparison = Comparison()
        self.disk = ElidedLabel(role="muted")
        self.export_button = menu_button("Export", tip="Save its model in a folder, with a model card.")
        self.export_button.menu().aboutToShow.connect(self._fill_exports)
        self._offers: dict[QPushButton, Callable[[RunSummary], bool]] = {
            button("Rename…", self._rename): lambda run: run.status not in ("unreadable", "waiting"),
            button("Resume", lambda: self._send(resume=True), "Go on from where it ended."): lambda run: (
                run.resumable
            ),
            button(
                "Run again", lambda: self._send(resume=False), "Open its settings, to change."
            ): lambda run: run.repeatable,
            self.export_button: lambda run: run.has_model,
            button("Show folder", self._show_folder): lambda _: True,
        }
        tip = "Bring all its files from the computer that trained it. A model also comes when it is needed."
        self.fetch_button = button("Fetch", lambda: self._do(FetchRunRequest(self.chosen[0].folder)), tip)
        self.fetch_button.hide()
        self.delete_button = button("Delete…", self._delete)
        tools = row(*self._offers, self.fetch_button, self.delete_button, None, self.disk)
        halves = column(self.table, tools, self.comparison, stretch=self.comparison)
        self.results = Results(holder(halves), "Looking for runs…")
        add = button(
            "Open a run folder…", self._add, "List a run that is kept elsewhere. You can also drop it here."
        )
        self.arrange(
            "Runs", "Choose several with Ctrl or Shift, to compare them.", [add], column(self.results)
        )

        self._listing, self._reading = self.slot(Lane.DOWNLOADS), self.slot(Lane.DOWNLOADS)
        self._changes: list[JobSlot] = []
        self._listing.received.connect(self._on_listed)
        self._reading.received.connect(self._on_read)
        self._timer = QTimer(self, interval=_REFRESH_MILLISECONDS)
        self._timer.timeout.connect(lambda: None if self._listing.busy else self._list())
        self.table.selectionModel().selectionChanged.connect(self._on_selection)

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()
        self._list()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_table()

    def _fit_table(self) -> None:
        rows = self.table.verticalHeader().defaultSectionSize() * (len(self.runs) + 2)
        self.table.setFixedHeight(min(rows, self.window().height() // 3))

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def open_model(self, folder: Path) -> None:
        self._do(AddRunRequest(folder))

    @property
    def chosen(self) -> list[RunSummary]:
        return [
            self.runs[row]
            for row in sorted(index.row() for index in self.table.selectionModel().selectedRows())
        ]

    def _list(self) -> None:
        self._listing.start(ListRunsRequest())

    def _do(self, request: Request) -> None:
        """In a free slot, so that a rename does not cancel an export."""
        if all(slot.busy for slot in self._changes):
            self._changes.append(self.slot(Lane.DOWNLOADS))
            self._changes[-1].ended.connect(self._on_changed)
        next(slot for slot in self._changes if not slot.busy).start(request)

    def _on_changed(self) -> None:
        self._list()
        self.context.refresh_models()

    def _on_listed(self, event: Event) -> None:
        if not isinstance(event, RunsListed):
            return
        if not event.runs:
            self.results.show_hint(
                "There are no runs yet. Train a model on Pre-train or Fine-tune, and it appears here."
            )
        if event.runs == self.runs:
            return
        folders = {run.folder for run in self.chosen}
        runs = event.runs
        selection = self.table.selectionModel()
        self.runs = runs
        with QSignalBlocker(selection):
            self.table.show_rows(_COLUMNS, len(runs), self._cells, wide=1)
            again = [index for index, run in enumerate(runs) if run.folder in folders] or [0][: len(runs)]
            flags = QItemSelectionModel.SelectionFlag
            for index in again:
                selection.select(self.table.model().index(index, 0), flags.Select | flags.Rows)
        self._fit_table()
        self.disk.setText(f"{counted(len(runs), 'run')} · {file_size(sum(run.size for run in runs))}")
        if runs:
            self.results.show_view()
        self._on_selection()

    def _cells(self, index: int) -> tuple[str, ...]:
        run = self.runs[index]
        started = run.created[:16].replace("T", " ")
        name = run.name + " (elsewhere)" * run.linked + f" (on {run.host})" * bool(run.host)
        return (
            str(len(self.runs) - index),
            name,
            run.task,
            started,
            run.status,
            run.score,
            file_size(run.size),
        )

    def _on_selection(self) -> None:
        chosen = self.chosen
        for offer, possible in self._offers.items():
            offer.setEnabled(len(chosen) == 1 and possible(chosen[0]))
        self.delete_button.setEnabled(bool(chosen))
        self.fetch_button.setVisible(len(chosen) == 1 and bool(chosen[0].host) and chosen[0].has_model)
        readable = [
            run.folder for run in chosen[:_MOST_COMPARED] if run.status not in ("unreadable", "waiting")
        ]
        self._reading.start(ReadHistoriesRequest(readable))

    def _on_read(self, event: Event) -> None:
        if isinstance(event, HistoriesRead):
            numbered = {len(self.runs) - self.runs.index(run): run for run in self.chosen[:_MOST_COMPARED]}
            self.comparison.show_runs(
                numbered, {folder: History(rows) for folder, rows in event.histories.items()}
            )

    def _rename(self) -> None:
        (run,) = self.chosen
        ask_for_text(
            self,
            "Rename",
            "The run's name:",
            lambda name: self._do(RenameRunRequest(run.folder, name)),
            run.name,
        )

    def _send(self, *, resume: bool) -> None:
        (run,) = self.chosen
        self.context.run_wanted.emit(run.page, run.folder, resume)

    def _fill_exports(self) -> None:
        (run,), menu = self.chosen, self.export_button.menu()
        empty_menu(menu)
        add_exports(menu, self, str(run.folder), self._do, has_onnx=not run.writes_text)

    def _show_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.chosen[0].folder)))

    def _add(self) -> None:
        if folder := ask_for_folder(self, "A folder with run.json"):
            self.open_model(folder)

    def _delete(self) -> None:
        chosen = self.chosen
        own = [run for run in chosen if not run.linked]
        parts = [
            f"Delete {listed(f'“{run.name}”' for run in own)} "
            f"({file_size(sum(run.size for run in own))}) for good?"
        ] * bool(own)
        parts += ["Runs that are kept elsewhere are only taken off this list."] * (len(own) < len(chosen))
        folders = {str(run.folder) for run in own}
        if needing := [
            f"“{run.name}”" for run in self.runs if run.resumable and run.base in folders and run not in own
        ]:
            parts.append(f"{listed(needing)} began from it, and could then not be resumed.")
        confirm(
            self,
            " ".join(parts),
            "Delete",
            lambda: self._do(DeleteRunsRequest([run.folder for run in chosen], self.context.settings.host)),
        )
