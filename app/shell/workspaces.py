"""Keeps the present workspace on disk as it changes, and saves and opens others."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QMenu

from app.shell.pages import PAGE_IDS, PageStack
from app.widgets.controls import as_caption, as_tooltip, confirm, empty_menu
from app.widgets.forms.file_dialogs import ask_for_file, ask_where_to_save
from core.jobs.errors import ClozelabError
from core.storage.workspaces import (
    SUFFIX,
    PresentFile,
    Workspace,
    earlier_copies,
    keep_workspace,
    load_present_workspace,
    read_workspace,
    write_workspace,
)

_SAVE_MILLISECONDS = 1000
_MOST_RECENT = 8
_MOST_COPIES = 20  # in the menu; none is ever removed


class Workspaces(QObject):
    failed = Signal(object)  # the error
    saved = Signal(str)  # where
    replacing = Signal()
    replaced = Signal()

    def __init__(self, pages: PageStack) -> None:
        super().__init__(pages)
        self._pages = pages
        self._saved, self.problem = load_present_workspace()
        self.is_new = self._saved == Workspace() and not self.problem
        self._present, self._recent = PresentFile(), self._saved.recent
        self._file = f"workspace{SUFFIX}"  # what saving suggests
        self._timer = QTimer(self, interval=_SAVE_MILLISECONDS)
        self._timer.timeout.connect(self.keep)

    def begin(self) -> None:
        self._show(self._saved)
        self._timer.start()

    def keep(self, *, even_if_unchanged: bool = False) -> None:
        present = Workspace(self._pages.current_id, self._pages.states(), self._recent)
        if even_if_unchanged or present != self._saved:
            self._saved = present  # even if it fails, or a full disk would be reported every second
            self._attempt(lambda: self._present.write(present))

    def end(self) -> None:
        """Of two windows, the one that closes last is the one that reopens."""
        self._timer.stop()
        self.keep(even_if_unchanged=self._present.overwritten)

    def keep_copy(self, name: str, then: Callable[[], object]) -> None:
        """Before `then` overwrites the pages. A copy with a name is listed among the recent ones."""
        try:
            path = keep_workspace(Workspace(self._pages.current_id, self._pages.states()), name)
        except OSError as error:
            question = f"No copy of your work could be kept ({error.strerror}). Replace it all the same?"
            confirm(self._pages, question, "Replace", then)
            return
        if name:
            self._note(path)
        then()

    def save(self, path: Path) -> None:
        def write() -> None:
            write_workspace(Workspace(self._pages.current_id, self._pages.states()), path)
            self._note(path)
            self._file = str(path)
            self.saved.emit(self._file)

        self._attempt(write)

    def open(self, path: Path) -> None:
        def read() -> None:
            workspace = read_workspace(path)
            self._replace(workspace)
            self._note(path)

        self._attempt(read)

    def ask_to_save(self) -> None:
        if path := ask_where_to_save(self._pages, "Save the workspace", self._file):
            self.save(path)

    def ask_to_open(self) -> None:
        if path := ask_for_file(self._pages, "Open a workspace"):
            self.open(path)

    def fill_menu(self, menu: QMenu) -> None:
        empty_menu(menu)
        menu.addAction("Save as…\tCtrl+S", self.ask_to_save)
        menu.addAction("Open…\tCtrl+O", self.ask_to_open)
        self.offer_others(menu)

    def offer_others(self, menu: QMenu) -> None:
        menu.addAction("Start afresh", lambda: self._replace(Workspace()))
        menu.addSeparator()
        # Path.is_file would raise for a folder that may not be read.
        self._offer(menu, map(Path, filter(os.path.isfile, self._recent)))
        if copies := earlier_copies():
            self._offer(menu.addMenu("Earlier copies"), copies[:_MOST_COPIES])

    def _offer(self, menu: QMenu, paths: Iterable[Path]) -> None:
        menu.setToolTipsVisible(True)
        for path in paths:
            menu.addAction(as_caption(path.stem), partial(self.open, path)).setToolTip(as_tooltip(str(path)))

    def _replace(self, workspace: Workspace) -> None:
        self.keep_copy("Before the last one was opened", partial(self._show, workspace))

    def _show(self, workspace: Workspace) -> None:
        self.replacing.emit()
        self._pages.restore(workspace.pages)
        self._pages.open(workspace.page if workspace.page in PAGE_IDS else "masking")
        self.replaced.emit()

    def _note(self, path: Path) -> None:
        self._recent = tuple(dict.fromkeys([str(path.absolute()), *self._recent]))[:_MOST_RECENT]

    def _attempt(self, act: Callable[[], object]) -> None:
        try:
            act()
        except (ClozelabError, OSError) as error:
            self.failed.emit(error)
