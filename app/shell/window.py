"""The main window: a sidebar, the pages and a status bar."""

import gc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QMenu, QPushButton

from app.engine.context import Context
from app.engine.engine import Engine
from app.engine.lanes import Failure
from app.shell.doctor_dialog import DoctorDialog
from app.shell.downloads_dialog import DownloadsDialog
from app.shell.exports import Exports
from app.shell.guide import Guide
from app.shell.pages import PAGE_IDS, TITLES, PageStack
from app.shell.settings_dialog import SettingsDialog
from app.shell.sidebar import PAGES, Sidebar
from app.shell.status_bar import StatusBar
from app.shell.workspaces import Workspaces
from app.widgets.controls import button, column, holder, menu_button, row
from app.widgets.notice_bar import NoticeBar
from app.widgets.page import Page
from app.widgets.theme import theme
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Notice
from core.nn.device_report import DeviceReport, report_device
from core.storage.compute import Compute
from core.storage.settings import ZOOMS, load_settings, save_settings
from core.storage.workspaces import SUFFIX


def _menu(text: str, fill: Callable[[QMenu], None], tip: str) -> QPushButton:
    made = menu_button(text, tip=tip)
    made.menu().aboutToShow.connect(lambda: fill(made.menu()))
    return made


class MainWindow(QMainWindow):
    def __init__(self, engine: Engine) -> None:
        super().__init__()
        settings, problem = load_settings()
        self.context = Context(engine, settings, self)
        self._apply_theme()
        self.setWindowTitle("Clozelab")
        self.setAcceptDrops(True)
        available = self.screen().availableSize()
        self.resize(QSize(1280, 720).expandedTo(available * 0.8).boundedTo(available))

        self.pages = pages = PageStack(self.context)
        self.workspaces, self.exports = Workspaces(pages), Exports(self.context, pages)
        self.guide = Guide(pages, self.workspaces)
        self._downloads: DownloadsDialog | None = None
        self._devices: tuple[str, ...] = ("cpu",)
        self._reported_compute: Compute | None = None
        self._device_job = self.context.slot(self)
        self._device_job.received.connect(self._on_device)
        self.notices = NoticeBar()
        self.notices.follow(self._device_job)
        self.notices.follow(self.context.listing)
        self._lay_out()
        self._connect()
        self._add_shortcuts()
        self.workspaces.begin()
        for text in filter(None, (problem, self.workspaces.problem)):
            self.notices.add(self, Notice(text))
        # Importing torch competes with painting, so it waits for the event loop.
        QTimer.singleShot(0, self, self.context.refresh_models)
        QTimer.singleShot(0, self, self._report_device)

    def _lay_out(self) -> None:
        self.lessons_button = _menu(
            "Lessons", self.guide.fill_menu, "Short guided tours: predict, and then see."
        )
        self.export_button = _menu(
            "Export", self.exports.fill_menu, "This page's figures and tables. Or right-click one."
        )
        self.workspace_button = _menu(
            "Workspace", self.workspaces.fill_menu, "Every page's inputs, as one file."
        )
        self.help_button = menu_button(
            "Help", [("Check this computer…", lambda: DoctorDialog(self.context, self).open())]
        )
        self.sidebar = Sidebar(
            self.lessons_button,
            self.export_button,
            self.workspace_button,
            button("Downloads", self.open_downloads, "The models and data sets on this computer."),
            button("Settings", self.open_settings, "Device, precision, theme and zoom (Ctrl+,)."),
            self.help_button,
        )
        self.status = StatusBar(self.context.engine, uncancellable=self._device_job)
        self.setStatusBar(self.status)
        content = column(self.notices, self.guide, self.pages, stretch=self.pages, spacing=0)
        self.setCentralWidget(holder(row(self.sidebar, content, stretch=content, spacing=0)))

    def _connect(self) -> None:
        context = self.context
        self.sidebar.pages.currentRowChanged.connect(
            lambda row: PAGE_IDS[row] == self.pages.current_id or self.pages.open(PAGE_IDS[row])
        )
        self.pages.opened.connect(lambda page_id: self.sidebar.pages.setCurrentRow(PAGE_IDS.index(page_id)))
        self.workspaces.saved.connect(self._on_saved)
        self.workspaces.replaced.connect(lambda: self.notices.clear(self))
        for source in (self.guide, self.workspaces):
            source.failed.connect(self.report_error)
        context.run_wanted.connect(
            lambda title, folder, resume: self.open_page(title).take_run(folder, resume=resume)
        )
        context.model_wanted.connect(lambda title, folder: self.open_page(title).picker.choose(str(folder)))
        context.outputs_sent.connect(lambda outputs: self.pages.open("evaluate").take_outputs(outputs))
        context.state_sent.connect(self.pages.open_with)
        context.settings_changed.connect(self._on_settings)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)

    def open_page(self, title: str) -> Page:
        if title not in TITLES:
            raise ClozelabError(f"There is no page “{title}”. The pages are: {', '.join(TITLES)}.")
        return self.pages.open(PAGE_IDS[TITLES.index(title)])

    def open_settings(self) -> None:
        SettingsDialog(self.context, self._devices, self.pages.current.model_in_use(), self).open()

    def open_downloads(self) -> None:
        self._downloads = self._downloads or DownloadsDialog(self.context, lambda: self.guide.lessons, self)
        self._downloads.open()

    def report_error(self, error: BaseException) -> None:
        self.notices.clear(self)
        self.notices.add(self, Failure.of(error))

    def _on_saved(self, path: str) -> None:
        notices = self.pages.current.notices
        for bar in (self.notices, notices):
            bar.clear(self)
        notices.add(self, Notice(f"Saved {path}.", warning=False))

    def _add_shortcuts(self) -> None:
        actions: dict[str, Callable[[], object]] = {
            "Ctrl+,": self.open_settings,
            "Ctrl+Q": self.close,
            "Ctrl+S": self.workspaces.ask_to_save,
            "Ctrl+O": self.workspaces.ask_to_open,
            "Ctrl+E": self.export_button.showMenu,
            "F1": self.lessons_button.showMenu,
        }
        actions |= {entry.keys: partial(self.open_page, entry.title) for entry in PAGES}
        zooms = (("Ctrl++", 1), ("Ctrl+=", 1), ("Ctrl+-", -1), ("Ctrl+0", 0))
        for keys, action in (actions | {keys: partial(self._zoom, by) for keys, by in zooms}).items():
            QShortcut(QKeySequence(keys), self).activated.connect(action)

    def _zoom(self, by: int) -> None:
        settings = self.context.settings
        index = min(max(ZOOMS.index(settings.zoom) + by, 0), len(ZOOMS) - 1)
        self.context.change_settings(replace(settings, zoom=ZOOMS[index] if by else 100))

    def _apply_theme(self) -> None:
        theme().apply(self.context.settings.theme, self.context.settings.zoom)

    def _on_settings(self) -> None:
        self._apply_theme()
        self._report_device()
        try:
            save_settings(self.context.settings)
        except OSError as error:
            self.report_error(error)

    def _report_device(self) -> None:
        if self._reported_compute != self.context.settings.compute:
            self._reported_compute = self.context.settings.compute
            self._device_job.start(report_device(self._reported_compute))

    def _on_device(self, event: Event) -> None:
        if isinstance(event, DeviceReport):
            if not gc.get_freeze_count():
                gc.freeze()  # torch's many objects live for ever, and scanning them would stall the window
            self._devices = event.available
            self.status.show_device(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.workspaces.end()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """A folder is a model for the open page; a file is a workspace, or data."""
        first, *others = (Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile())
        self.notices.clear(self)
        page = self.pages.current
        if first.suffix != SUFFIX and page.open_files([first, *others]):
            return
        if others:
            self.notices.add(self, Notice(f"Only {first.name} was opened. Drop one file at a time."))
        if first.is_dir():
            page.open_model(first)
        elif first.suffix == SUFFIX:
            self.workspaces.open(first)
        elif not page.open_file(first):
            self.pages.open("finetune").open_file(first)
