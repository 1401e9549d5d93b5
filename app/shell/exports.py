"""Taking things out of the open page: its figures, its tables, and the command or code that does the same."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QMimeData, QObject, Qt
from PySide6.QtGui import QContextMenuEvent, QGuiApplication
from PySide6.QtWidgets import QMenu, QTextEdit, QWidget

from app.engine.context import Context
from app.shell.figure_dialog import FigureDialog
from app.shell.pages import PageStack
from app.widgets.controls import as_caption, as_tooltip, empty_menu
from app.widgets.export.figures import (
    FORMATS,
    as_bytes,
    as_image,
    figures_in,
    frames_in,
    picture_of,
    save_picture,
)
from app.widgets.export.quoting import as_text
from app.widgets.forms.file_dialogs import ask_where_to_save
from app.widgets.table_view import TableView, Tabular
from core.data.files.writing import SaveTableRequest
from core.jobs.errors import ClozelabError
from core.jobs.requests import Operation
from core.jobs.wording import distinct_names
from core.lanes import Failure, Lane


class Exports(QObject):
    def __init__(self, context: Context, pages: PageStack) -> None:
        super().__init__(pages)
        self._context, self._pages = context, pages
        pages.installEventFilter(self)

    def views(self) -> list[QWidget]:
        page = self._pages.current
        return [*figures_in(page), *(each for each in page.findChildren(TableView) if each.isVisible())]

    def fill_menu(self, menu: QMenu) -> None:
        empty_menu(menu)
        views = self.views()
        for name, view in zip(distinct_names(view.accessibleName() for view in views), views, strict=True):
            self._offer(menu.addMenu(as_caption(name)), view)
        menu.addSeparator()
        self._offer_code(menu)

    def has_figure(self) -> bool:
        return bool(frames_in(self._pages.current))

    def ask_for_figure(self) -> None:
        if not self.has_figure():
            self._say(lambda: "This view has no figure or table yet.")
            return
        dialog = FigureDialog(self._pages, self._pages.window())
        dialog.saved.connect(lambda path: self._say(lambda: f"Saved {path}."))
        dialog.open()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A right click, or the menu key, that no view has taken."""
        if not isinstance(event, QContextMenuEvent):
            return False
        under = (view for view in self.views() if view.rect().contains(view.mapFromGlobal(event.globalPos())))
        menu = QMenu(self._pages)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if view := next(under, None):
            self._offer(menu, view)
            menu.addSeparator()
        self._offer_code(menu)
        menu.popup(event.globalPos())
        return True

    def _offer(self, menu: QMenu, view: QWidget) -> None:
        if not isinstance(view, TableView):
            menu.addAction("Copy as a picture", partial(self._copy, view))
            for suffix in FORMATS:
                menu.addAction(f"Save as {suffix[1:].upper()}…", partial(self._save_figure, view, suffix))
        if isinstance(view, QTextEdit):
            menu.addAction("Copy the text", lambda: QGuiApplication.clipboard().setText(view.toPlainText()))
        if isinstance(view, Tabular):
            menu.addAction("Save as CSV…", partial(self._save_table, view, view.accessibleName()))

    def _say(self, act: Callable[[], str]) -> None:
        notices = self._pages.current.notices
        notices.clear(self)
        try:
            notices.flash(self, act())
        except (ClozelabError, OSError) as error:
            notices.add(self, Failure.of(error))

    def _copy(self, view: QWidget) -> None:
        content = QMimeData()
        content.setImageData(as_image(picture_of(view)))
        content.setData("image/svg+xml", as_bytes(picture_of(view), ".svg"))
        QGuiApplication.clipboard().setMimeData(content)

    def _ask_for_target(self, title: str, suffix: str) -> Path | None:
        name = re.sub(r"\W+", "-", title.lower()).strip("-")[:60] + suffix
        return ask_where_to_save(self._pages, "Export", name, f"{suffix[1:].upper()} (*{suffix})")

    def _save_figure(self, view: QWidget, suffix: str) -> None:
        if path := self._ask_for_target(view.accessibleName(), suffix):

            def save() -> str:
                save_picture(picture_of(view), path)
                return f"Saved {path}."

            self._say(save)

    def _save_table(self, view: Tabular, title: str) -> None:
        """In the background, since a whole vocabulary or a long text's heat map takes seconds."""
        if path := self._ask_for_target(title, ".csv"):
            notices = self._pages.current.notices
            notices.clear(self)
            # A slot of its own, so that the next export cannot replace it
            slot = self._context.slot(self, Lane.DOWNLOADS)
            slot.received.connect(
                lambda said: notices.add(self, said) if said.warning else notices.flash(self, said.text)
            )
            slot.failed.connect(partial(notices.add, self))
            slot.ended.connect(slot.deleteLater)
            names, rows = view.as_table()
            slot.start(SaveTableRequest(path, names, list(rows)))

    def _offer_code(self, menu: QMenu) -> None:
        """Where one cannot give what the page shows, it is disabled, and its tooltip says why."""
        page = self._pages.current
        menu.setToolTipsVisible(True)
        menu.addAction("The whole view as one figure…", self.ask_for_figure).setEnabled(self.has_figure())
        from app.commands.copying import command_line, python_call  # every operation would slow the start

        writers: dict[str, Callable[[Operation], str]] = {
            "Copy as command": lambda request: as_text(command_line(request, self._context.settings.host)),
            "Copy as Python": lambda request: python_call(request, self._context.settings.host),
        }
        for caption, write in writers.items():
            action = menu.addAction(caption)
            try:
                action.triggered.connect(partial(self._copy_code, write(page.operation())))
            except ClozelabError as error:
                action.setEnabled(False)
                action.setToolTip(as_tooltip(str(error)))

    def _copy_code(self, text: str) -> None:
        def copy() -> str:
            self._pages.current.write_command_files()
            QGuiApplication.clipboard().setText(text)
            line = " ".join(text.split())
            return f"Copied: {line if len(line) < 200 else line[:200] + '…'}"

        self._say(copy)
