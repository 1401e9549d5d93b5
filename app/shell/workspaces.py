"""Keeps the present workspace on disk as it changes, and saves and opens others."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QMenu

from app.shell.pages import TITLES, PageStack
from app.widgets.controls import as_caption, as_tooltip
from app.widgets.file_dialogs import ask_for_file, ask_where_to_save
from core.jobs.errors import ClozelabError
from core.storage.paths import data_folder
from core.storage.workspaces import (
    Workspace,
    load_present_workspace,
    present_workspace_path,
    read_workspace,
    write_workspace,
)

SUFFIX = ".clozelab"
_SAVE_MILLISECONDS = 1000
_MOST_RECENT = 8


class Workspaces(QObject):
    failed = Signal(object)  # the error

    def __init__(self, pages: PageStack) -> None:
        super().__init__(pages)
        self._pages = pages
        self._saved, self.problem = load_present_workspace()
        self._recent = self._saved.recent
        self._timer = QTimer(self, interval=_SAVE_MILLISECONDS)
        self._timer.timeout.connect(self.keep)

    def begin(self) -> None:
        self._show(self._saved)
        self._timer.start()

    def keep(self) -> None:
        present = Workspace(self._pages.title, self._pages.states(), self._recent)
        if present != self._saved:
            self._saved = present  # even if it fails, or a full disk would be reported every second
            self._attempt(lambda: write_workspace(present, present_workspace_path()))

    def end(self) -> None:
        self._timer.stop()
        self.keep()

    def keep_copy(self, name: str) -> None:
        """Before the pages are overwritten. It is listed among the recent ones."""
        self.save(data_folder() / "workspaces" / f"{name}{SUFFIX}")

    def save(self, path: Path) -> None:
        def write() -> None:
            write_workspace(Workspace(self._pages.title, self._pages.states()), path)
            self._note(path)

        self._attempt(write)

    def open(self, path: Path) -> None:
        def read() -> None:
            workspace = read_workspace(path)
            self._replace(workspace)
            self._note(path)

        self._attempt(read)

    def ask_to_save(self) -> None:
        if path := ask_where_to_save(self._pages, "Save the workspace", f"workspace{SUFFIX}"):
            self.save(path)

    def ask_to_open(self) -> None:
        if path := ask_for_file(self._pages, "Open a workspace"):
            self.open(path)

    def fill_menu(self, menu: QMenu) -> None:
        menu.clear()
        menu.setToolTipsVisible(True)
        menu.addAction("Save as…\tCtrl+S", self.ask_to_save)
        menu.addAction("Open…\tCtrl+O", self.ask_to_open)
        menu.addAction("Start afresh", lambda: self._replace(Workspace()))
        menu.addSeparator()
        for path in map(Path, self._recent):
            menu.addAction(as_caption(path.stem), partial(self.open, path)).setToolTip(as_tooltip(str(path)))

    def _replace(self, workspace: Workspace) -> None:
        self.keep_copy("Before the last one was opened")
        self._show(workspace)

    def _show(self, workspace: Workspace) -> None:
        self._pages.restore(workspace.pages)
        self._pages.open(workspace.page if workspace.page in TITLES else "Masking")

    def _note(self, path: Path) -> None:
        self._recent = tuple(dict.fromkeys([str(path.absolute()), *self._recent]))[:_MOST_RECENT]

    def _attempt(self, act: Callable[[], object]) -> None:
        try:
            act()
        except (ClozelabError, OSError) as error:
            self.failed.emit(error)
