"""The main window: its parts, and the registry of what can be done in it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow, QMenu, QPushButton

from app.engine.collector import freeze_once
from app.engine.context import Context
from app.engine.engine import Engine
from app.shell.actions import Action, Entries, Submenu, build_menus
from app.shell.doctor_dialog import DoctorDialog
from app.shell.downloads_dialog import DownloadsDialog
from app.shell.exports import Exports
from app.shell.finding import entries
from app.shell.history import History
from app.shell.lessons.guide import Guide
from app.shell.lessons.pack_dialog import PackDialog
from app.shell.lessons.recorder import Recorder
from app.shell.manual_window import ManualWindow
from app.shell.opener import Opener
from app.shell.page_controls import fill_with_controls
from app.shell.pages import PAGE_IDS, TITLES, PageStack
from app.shell.palette import Palette
from app.shell.questions import Questions
from app.shell.sending import fill_with_model_targets, fill_with_text_targets
from app.shell.settings_dialog import SettingsDialog
from app.shell.sidebar import PAGES, Sidebar
from app.shell.status_bar import StatusBar
from app.shell.views import view_in_sight
from app.shell.workspaces import Workspaces
from app.widgets.controls import button, column, holder, menu_button, row
from app.widgets.header_notices import FloatingNotices
from app.widgets.manual import GLOSSARY
from app.widgets.notice_bar import Strip
from app.widgets.page import Page
from app.widgets.theme import theme
from core import __version__
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Notice
from core.lanes import Failure
from core.nn.device_report import DeviceReport, ReportDeviceRequest
from core.storage.compute import Compute
from core.storage.desktop import load_desktop, remember
from core.storage.settings import ZOOMS, load_settings, save_settings

_ABOUT = f"Clozelab {__version__}, under the MIT licence. Each model has a licence of its own."


def _menu(text: str, fill: Callable[[QMenu], None], tip: str) -> QPushButton:
    made = menu_button(text, tip=tip)
    made.menu().aboutToShow.connect(lambda: fill(made.menu()))
    return made


class MainWindow(QMainWindow):
    def __init__(self, engine: Engine) -> None:
        super().__init__()
        settings, problem = load_settings()
        self.context = Context(engine, settings, self)
        theme().apply(settings.theme, settings.zoom)
        self.setWindowTitle("Clozelab")
        self.setAcceptDrops(True)
        available = self.screen().availableSize()
        self.resize(QSize(1280, 720).expandedTo(available * 0.8).boundedTo(available))
        if load_desktop().is_maximised:
            self.setWindowState(Qt.WindowState.WindowMaximized)

        self.pages = pages = PageStack(self.context)
        self.workspaces, self.exports = Workspaces(pages), Exports(self.context, pages)
        self.guide = Guide(pages, self.workspaces)
        self._downloads: DownloadsDialog | None = None
        self.manual: ManualWindow | None = None
        self._devices: tuple[str, ...] = ("cpu",)
        self._reported: tuple[Compute, str] | None = None  # the settings whose device is shown
        self._questions = Questions(self)
        self._device_job = self.context.slot(self)
        self._device_job.received.connect(self._on_device)
        self._device_job.failed.connect(self._on_no_device)
        self.history, self.recorder = History(self.context, pages), Recorder(pages)
        self._lay_out()
        self.notices = FloatingNotices(pages)
        self.opener = Opener(self.context, pages, self.workspaces, self.notices)
        for slot in (self._device_job, self.context.listing, self.opener.packing):
            self.notices.follow(slot)
        self._connect()
        self.registry = self._actions()
        build_menus(self.menuBar(), self.registry)
        self._escape = QShortcut(QKeySequence("Esc"), self, self._toggle_presenting)
        self._escape.setEnabled(False)
        self.workspaces.begin()
        self.guide.list_installed()
        self._offer_lessons()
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
        self.sidebar = Sidebar(
            self.lessons_button,
            self.export_button,
            self.workspace_button,
            button("Downloads", self.open_downloads, "The models and data sets on this computer."),
            button("Settings", self.open_settings, "Device, precision, theme and zoom (Ctrl+,)."),
        )
        self.status = StatusBar(self.context.engine, uncancellable=self._device_job)
        self.setStatusBar(self.status)
        begin = button("Start the first", self._begin_lessons, role="primary")
        self.offer: Strip = Strip(begin, button("No, thanks", lambda: self.offer.hide()))
        self.offer.hide()
        content = column(self.offer, self.guide, self.pages, stretch=self.pages, spacing=0)
        self.setCentralWidget(holder(row(self.sidebar, content, stretch=content, spacing=0)))

    def _connect(self) -> None:
        context = self.context
        self.sidebar.pages.currentRowChanged.connect(
            lambda row: PAGE_IDS[row] == self.pages.current_id or self.pages.open(PAGE_IDS[row])
        )
        self.pages.opened.connect(lambda page_id: self.sidebar.pages.setCurrentRow(PAGE_IDS.index(page_id)))
        self.workspaces.saved.connect(self._on_saved)
        self.workspaces.replaced.connect(lambda: self.notices.clear(self))
        self.workspaces.replaced.connect(self.history.forget)
        self.recorder.saved.connect(self.guide.add)
        self.guide.begun.connect(self.offer.hide)
        for act in (context.refresh_models, self.guide.list_installed):
            self.opener.packing.ended.connect(act)
        for source in (self.guide, self.workspaces, self.recorder):
            source.failed.connect(self.report_error)
        context.run_wanted.connect(
            lambda title, folder, resume: self.open_page(title).take_run(folder, resume=resume)
        )
        context.model_wanted.connect(lambda title, folder: self.open_page(title).picker.choose(str(folder)))
        context.outputs_sent.connect(lambda outputs: self.pages.open("evaluate").take_outputs(outputs))
        context.state_sent.connect(self.pages.open_with)
        context.notice_sent.connect(lambda notice: self.pages.current.notices.add(self.pages, notice))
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

    def read(self, link: str) -> None:
        self.manual = self.manual or ManualWindow(self)
        self.manual.go(link)

    def _open_palette(self) -> None:
        Palette(self, entries(self.menuBar(), self.pages, self.context, self.open_settings, self.read)).open()

    def report_error(self, error: BaseException) -> None:
        self.notices.clear(self)
        self.notices.add(self, Failure.of(error))

    def _offer_operations(self, menu: QMenu) -> None:
        from app.shell.operation_dialog import offer_operations  # every operation would slow the start

        offer_operations(self.context, self, menu)

    def _on_saved(self, path: str) -> None:
        self.notices.clear(self)
        self.pages.current.notices.flash(self, f"Saved {path}.")

    def _actions(self) -> dict[str, Entries]:
        pages, guide = self.pages, self.guide
        return {
            "&File": [
                Action("Open a &file…", self.opener.ask_for_file, ("Ctrl+Shift+O",)),
                Submenu("&Recent files", self.opener.list_recent),
                None,
                Action("&Open a workspace…", self.workspaces.ask_to_open, ("Ctrl+O",)),
                Action("&Save the workspace…", self.workspaces.ask_to_save, ("Ctrl+S",)),
                Submenu("Other &workspaces", self.workspaces.offer_others),
                None,
                Action("Save the &view as a figure…", self.exports.ask_for_figure, ("Ctrl+Shift+S",)),
                Submenu("&Export", self.exports.fill_menu),
                Submenu("Run a &command", self._offer_operations),
                None,
                Action("&Downloads…", self.open_downloads),
                Action("Se&ttings…", self.open_settings, ("Ctrl+,",)),
                Action("&Quit", self.close, ("Ctrl+Q",)),
            ],
            "&Edit": [
                Action("&Undo", self.history.undo, ("Ctrl+Z",)),
                Action("&Redo", self.history.redo, ("Ctrl+Shift+Z", "Ctrl+Y")),
                None,
                Submenu("Send the &text to", partial(fill_with_text_targets, pages)),
                Submenu("Send the &model to", partial(fill_with_model_targets, pages)),
            ],
            "&View": [
                *(Action(entry.title, partial(pages.open, entry.id), (entry.keys,)) for entry in PAGES),
                None,
                Submenu("&On this page", lambda menu: fill_with_controls(pages.current, menu)),
                Action("List this page's &messages", lambda: pages.current.notices.toggle_list()),
                Action("List this page's e&xports", lambda: self._pop_up(self.export_button), ("Ctrl+E",)),
                None,
                Action("Zoom &in", partial(self._zoom, 1), ("Ctrl++", "Ctrl+=")),
                Action("Zoom o&ut", partial(self._zoom, -1), ("Ctrl+-",)),
                Action("Usual si&ze", partial(self._zoom, 0), ("Ctrl+0",)),
                Action("Pre&senting", self._toggle_presenting, ("F11",), lambda: pages.presenting),
            ],
            "&Lessons": [
                Submenu("&Play", guide.fill_menu),
                Action("&Hand in my answers…", guide.sheet.ask_to_hand_in),
                Action("&Install a class pack…", self.opener.ask_for_pack),
                None,
                Submenu("&Record", self.recorder.fill_menu),
                Action(
                    "&Make a class pack…", lambda: PackDialog(guide.lessons, self.opener.packing, self).open()
                ),
            ],
            "&Help": [
                Action("&Find a command, or its keys…", self._open_palette, ("Ctrl+K", "Ctrl+Shift+P")),
                Action(
                    "The &manual, on this view", lambda: self.read(view_in_sight(pages).manual), ("Shift+F1",)
                ),
                Action("&Glossary", lambda: self.read(GLOSSARY)),
                Action("List the &lessons", lambda: self._pop_up(self.lessons_button), ("F1",)),
                Action("&Check this computer…", lambda: DoctorDialog(self.context, self).open()),
                Action("&About Clozelab", lambda: pages.current.notices.flash(self, _ABOUT)),
            ],
        }

    def _pop_up(self, owner: QPushButton) -> None:
        anchor = owner if owner.isVisible() else self.pages
        owner.menu().popup(anchor.mapToGlobal(QPoint()))

    def _offer_lessons(self) -> None:
        """At a first launch, once."""
        if load_desktop().lessons_offered or not self.workspaces.is_new:
            return
        remember(lessons_offered=True)
        self.offer.say(
            "info",
            f"New here? {len(self.guide.lessons)} short lessons show what each page is for. F1 lists them.",
        )
        self.offer.show()

    def _begin_lessons(self) -> None:
        self.guide.begin(self.guide.lessons[0])

    def _toggle_presenting(self) -> None:
        """Large type on the whole screen, with no sidebar and no settings."""
        presenting = not self.pages.presenting
        self.pages.present(presenting)
        self._escape.setEnabled(presenting)
        self.sidebar.setVisible(not presenting)
        state, full = self.windowState(), Qt.WindowState.WindowFullScreen
        self.setWindowState(state | full if presenting else state & ~full)
        self._apply_theme()
        if presenting:
            self.pages.current.notices.flash(self, "Esc ends presenting. Ctrl+K finds anything.")

    def _zoom(self, by: int) -> None:
        settings = self.context.settings
        index = min(max(ZOOMS.index(settings.zoom) + by, 0), len(ZOOMS) - 1)
        self.context.change_settings(replace(settings, zoom=ZOOMS[index] if by else 100))

    def _apply_theme(self) -> None:
        settings = self.context.settings
        large = 175 if self.screen().size().height() >= 1050 else 125
        theme().apply(settings.theme, max(settings.zoom, large) if self.pages.presenting else settings.zoom)

    def _on_settings(self) -> None:
        self._apply_theme()
        self._report_device()
        try:
            save_settings(self.context.settings)
        except OSError as error:
            self.report_error(error)

    def _report_device(self) -> None:
        settings = self.context.settings
        if self._reported != (settings.compute, settings.host):
            self._reported = settings.compute, settings.host
            self.status.show_host(settings.host, "…")
            self._device_job.start(ReportDeviceRequest(settings.compute))

    def _on_no_device(self) -> None:
        self._reported = None
        self.status.show_host(self.context.settings.host, "not connected")

    def _on_device(self, event: Event) -> None:
        if isinstance(event, DeviceReport):
            freeze_once()
            if host := self.context.settings.host:
                self.context.refresh_models()
            else:
                self._devices = event.available
            self.status.show_device(event, host)

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.guide.isHidden():
            self.guide.sheet.keep_view()
        if self.isMaximized() != load_desktop().is_maximised:
            remember(is_maximised=self.isMaximized())
        self.workspaces.end()
        self._questions.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.opener.open([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])
