"""The stack of pages. Each is built when it is first opened, and until then its state waits here."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget

from app.engine.context import Context
from app.shell.sidebar import PAGES
from app.widgets.cards import scrolling
from app.widgets.page import Page
from app.widgets.state import apply_state, read_state
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice
from core.jobs.wording import listed
from core.storage.workspaces import PageState

TITLES = [entry.title for entry in PAGES]


class PageStack(QStackedWidget):
    opened = Signal(str)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self.title = context, ""
        self._built: dict[str, tuple[Page, QScrollArea]] = {}
        self._usual: dict[str, PageState] = {}
        self._waiting: dict[str, PageState] = {}

    @property
    def current(self) -> Page:
        return self._built[self.title][0]

    def open(self, title: str) -> Page:
        if title not in TITLES:
            raise ClozelabError(f"There is no page “{title}”. The pages are: {', '.join(TITLES)}.")
        if title not in self._built:
            page = PAGES[TITLES.index(title)].build(self._context)
            # At a large zoom on a small screen, a page scrolls and is not cut off.
            self._built[title], self._usual[title] = (page, scrolling(page)), read_state(page.fields())
            self.addWidget(self._built[title][1])
            self.change(title, self._waiting.pop(title, {}))
        self.title = title
        self.setCurrentWidget(self._built[title][1])
        self.opened.emit(title)
        return self.current

    def states(self) -> dict[str, PageState]:
        return self._waiting | {title: read_state(page.fields()) for title, (page, _) in self._built.items()}

    def restore(self, states: Mapping[str, PageState]) -> None:
        self._waiting = {title: state for title, state in states.items() if title not in self._built}
        for title in self._built:
            self.set_up(title, states.get(title, {}))

    def set_up(self, title: str, state: PageState) -> None:
        """Whatever `state` does not name is as on a new page."""
        if title in self._built:
            self.change(title, {**self._usual[title], **state})
        else:
            self._waiting[title] = state

    def change(self, title: str, state: PageState) -> None:
        page = self._built[title][0]
        page.notices.clear(self)
        if refused := apply_state(page.fields(), state):
            settings = listed(f"{name} = {str(value)[:40]}" for name, value in refused.items())
            page.notices.add(self, Notice(f"This page cannot take the stored {settings}."))
        page.restored()
