"""Takes files and folders that are dropped, chosen or opened again to where they belong."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from app.engine.context import Context
from app.shell.pages import PAGE_IDS, TITLES, PageStack
from app.shell.workspaces import Workspaces
from app.widgets.controls import as_caption, as_tooltip
from app.widgets.forms.file_dialogs import ask_for_file, ask_for_folder
from app.widgets.notice_bar import NoticeBar
from core.jobs.events import Notice
from core.lanes import Lane
from core.models.sources.packs import MANIFEST, InstallPackRequest
from core.storage.desktop import RecentFile, load_desktop, remember_file
from core.storage.workspaces import SUFFIX


class Opener(QObject):
    def __init__(
        self, context: Context, pages: PageStack, workspaces: Workspaces, notices: NoticeBar
    ) -> None:
        super().__init__(pages)
        self._pages, self._workspaces, self._notices = pages, workspaces, notices
        self.packing = context.slot(self, Lane.DOWNLOADS)

    def open(self, paths: Sequence[Path]) -> None:
        """A folder is a class pack, or a model for the open page. A file is a workspace, or data."""
        (first, *others), page, window = paths, self._pages.current, self._pages.window()
        self._notices.clear(window)
        if os.path.lexists(first / MANIFEST):
            self.packing.start(InstallPackRequest(first))
        elif first.suffix == SUFFIX or not page.open_files(paths):
            if others:
                self._notices.add(window, Notice(f"Only {first.name} was opened. Drop one file at a time."))
            if first.is_dir():
                page.open_model(first)
            elif first.suffix == SUFFIX:
                self._workspaces.open(first)
            elif not page.open_file(first):
                self._pages.open("finetune").open_file(first)
        if first.suffix != SUFFIX and not first.is_dir():
            remember_file(first, self._pages.current_id)

    def ask_for_file(self) -> None:
        if path := ask_for_file(self._pages, "Open a file"):
            self.open([path])

    def ask_for_pack(self) -> None:
        if folder := ask_for_folder(self._pages, "The class pack's folder"):
            self.packing.start(InstallPackRequest(folder))

    def list_recent(self, menu: QMenu) -> None:
        menu.setToolTipsVisible(True)
        for each in load_desktop().recent:
            if os.path.lexists(each.path) and each.page in PAGE_IDS:
                caption = f"{Path(each.path).name}\t{TITLES[PAGE_IDS.index(each.page)]}"
                menu.addAction(as_caption(caption), partial(self._reopen, each)).setToolTip(
                    as_tooltip(each.path)
                )

    def _reopen(self, recent: RecentFile) -> None:
        self._pages.open(recent.page)
        self.open([Path(recent.path)])
