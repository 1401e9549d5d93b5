"""The main window: a sidebar, the pages and a status bar."""

import gc
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QScrollArea, QStackedWidget

from app.engine.context import Context
from app.engine.engine import Engine
from app.engine.lanes import Failure
from app.shell.settings_dialog import SettingsDialog
from app.shell.sidebar import PAGES, Sidebar
from app.shell.status_bar import StatusBar
from app.widgets.cards import scrolling
from app.widgets.controls import button, column, holder, row
from app.widgets.notice_bar import NoticeBar
from app.widgets.page import Page
from app.widgets.theme import theme
from core.jobs.events import Event, Notice
from core.models.device_report import DeviceReport, report_device
from core.storage.settings import ZOOMS, load_settings, save_settings

_TITLES = [entry.title for entry in PAGES]


class MainWindow(QMainWindow):
    def __init__(self, engine: Engine) -> None:
        super().__init__()
        settings, problem = load_settings()
        self.context = Context(engine, settings)
        self._apply_theme()
        self.setWindowTitle("Clozelab")
        self.setAcceptDrops(True)
        self.resize(
            QSize(1280, 720)
            .expandedTo(self.screen().availableSize() * 0.8)
            .boundedTo(self.screen().availableSize())
        )

        self._pages: dict[str, tuple[Page, QScrollArea]] = {}
        self._stack = QStackedWidget()
        self._devices: tuple[str, ...] = ("cpu",)
        self._reported_device: str | None = None
        self._device_job = self.context.slot(self)
        self._device_job.received.connect(self._on_device)
        self.notices = NoticeBar()
        self.notices.follow(self._device_job)
        self.notices.follow(self.context.listing)
        self.sidebar = Sidebar(
            button("Settings", self.open_settings, "Device, precision, theme and zoom (Ctrl+,).")
        )
        self.status = StatusBar(engine, uncancellable=self._device_job)
        self.setStatusBar(self.status)
        content = column(self.notices, self._stack, stretch=self._stack, spacing=0)
        self.setCentralWidget(holder(row(self.sidebar, content, stretch=content, spacing=0)))
        if problem:
            self.notices.add(self, Notice(problem))

        self.sidebar.pages.currentTextChanged.connect(self.open_page)
        self.context.run_wanted.connect(
            lambda title, folder, resume: self.open_page(title).take_run(folder, resume=resume)
        )
        self.context.model_wanted.connect(
            lambda title, folder: self.open_page(title).picker.choose(str(folder))
        )
        self.context.outputs_sent.connect(lambda outputs: self.open_page("Evaluate").take_outputs(outputs))
        self.context.settings_changed.connect(self._on_settings)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self._add_shortcuts()
        self.open_page("Masking")
        # Importing torch competes with painting, so it waits for the event loop.
        QTimer.singleShot(0, self, self.context.refresh_models)
        QTimer.singleShot(0, self, self._report_device)

    def open_page(self, title: str) -> Page:
        if title not in self._pages:
            page = PAGES[_TITLES.index(title)].build(self.context)
            # At a large zoom on a small screen, a page scrolls and is not cut off.
            self._pages[title] = page, scrolling(page)
            self._stack.addWidget(self._pages[title][1])
        page, frame = self._pages[title]
        self._stack.setCurrentWidget(frame)
        self.sidebar.pages.setCurrentRow(_TITLES.index(title))
        return page

    def open_settings(self) -> None:
        SettingsDialog(self.context, self._devices, self).open()

    def report_error(self, error: BaseException) -> None:
        self.notices.clear(self)
        self.notices.add(self, Failure.of(error))

    def _add_shortcuts(self) -> None:
        actions = {
            f"Ctrl+{number}": partial(self.open_page, title) for number, title in enumerate(_TITLES, 1)
        }
        zooms = {
            keys: partial(self._zoom, by)
            for keys, by in (("Ctrl++", 1), ("Ctrl+=", 1), ("Ctrl+-", -1), ("Ctrl+0", 0))
        }
        for keys, action in {**actions, **zooms, "Ctrl+,": self.open_settings, "Ctrl+Q": self.close}.items():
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
        if self._reported_device != self.context.settings.compute:
            self._reported_device = self.context.settings.compute
            self._device_job.start(report_device(self._reported_device))

    def _on_device(self, event: Event) -> None:
        if isinstance(event, DeviceReport):
            gc.freeze()  # torch's many objects live for ever, and scanning them would stall the window
            self._devices = event.available
            self.status.show_device(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """A folder is a model for the open page; a file is data."""
        first, *others = (Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile())
        self.notices.clear(self)
        page = self.open_page(_TITLES[self.sidebar.pages.currentRow()])
        if page.open_files([first, *others]):
            return
        if others:
            self.notices.add(self, Notice(f"Only {first.name} was opened. Drop one file at a time."))
        if first.is_dir():
            page.open_model(first)
        elif not page.open_file(first):
            self.open_page("Fine-tune").open_file(first)
