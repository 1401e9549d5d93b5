"""The stack of pages. Each is built when it is first opened, and until then its state waits here."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QScrollArea, QStackedWidget

from app.engine.context import Context
from app.shell.sidebar import PAGES, PageEntry
from app.widgets.cards import scrolling
from app.widgets.forms.file_dialogs import PAGE_ID
from app.widgets.page import Page
from app.widgets.state import apply_state, read_state
from app.widgets.text.text_box import TextBox
from core.jobs.events import Notice
from core.jobs.wording import listed
from core.storage.workspaces import PageState

PAGE_IDS = [entry.id for entry in PAGES]
TITLES = [entry.title for entry in PAGES]
# These say what is looked at, or are set by a job. Changing them is no edit.
VIEW_FIELDS = ("tab", "errors_view", "intervention", "texts", "metrics", "trained_model")


class PageStack(QStackedWidget):
    leaving = Signal()
    opened = Signal(str)  # the page's id

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context, self.current_id = context, ""
        self._built: dict[str, tuple[Page, QScrollArea]] = {}
        self._usual: dict[str, PageState] = {}
        self._waiting: dict[str, PageState] = {}
        self.presenting = False

    @property
    def current(self) -> Page:
        return self._built[self.current_id][0]

    @property
    def entry(self) -> PageEntry:
        return PAGES[PAGE_IDS.index(self.current_id)]

    @property
    def title(self) -> str:
        return self.entry.title

    def state(self) -> dict[str, Any]:
        return read_state(self.current.fields())

    def changes(self) -> dict[str, Any]:
        """The open page's inputs that are not as on a new page."""
        return {
            name: value for name, value in self.state().items() if value != self._usual[self.current_id][name]
        }

    def text_fields(self) -> list[str]:
        """The open page's texts that are in sight, the one with the focus first."""
        boxes = {name: each for name, each in self.current.fields().items() if isinstance(each, TextBox)}
        shown = [name for name, box in boxes.items() if box.isVisible() and box.text().strip()]
        return sorted(shown, key=lambda name: not boxes[name].hasFocus())

    def own_model(self) -> str:
        return str(self.state()[self.entry.model_field]) if self.entry.model_field else ""

    def present(self, presenting: bool) -> None:
        self.presenting = presenting
        for page, _ in self._built.values():
            page.present(presenting)

    def _build(self, page_id: str) -> None:
        if page_id not in self._built:
            page = PAGES[PAGE_IDS.index(page_id)].build(self._context)
            page.setProperty(PAGE_ID, page_id)
            if self.presenting:
                page.present(True)
            # At a large zoom on a small screen, a page scrolls and is not cut off.
            self._built[page_id] = page, scrolling(page, within=self)
            self._usual[page_id] = read_state(page.fields())
            self.change(page_id, self._waiting.pop(page_id, {}))

    def open(self, page_id: str) -> Page:
        self.leaving.emit()
        self._build(page_id)
        self.current_id = page_id
        self.setCurrentWidget(self._built[page_id][1])
        self.opened.emit(page_id)
        return self.current

    def open_with(self, page_id: str, state: PageState) -> None:
        """What `state` does not name stays as it is."""
        self.open(page_id)
        self.change(page_id, state)

    def switch_all_on(self) -> None:
        self._context.switches.restore({})

    def states(self) -> dict[str, PageState]:
        return self._waiting | {
            page_id: read_state(page.fields()) for page_id, (page, _) in self._built.items()
        }

    def restore(self, states: Mapping[str, PageState]) -> None:
        self._waiting = {page_id: state for page_id, state in states.items() if page_id not in self._built}
        for page_id in sorted(self._built, key=PAGE_IDS.index):
            self.set_up(page_id, states.get(page_id, {}))
        for entry in PAGES:
            if entry.shared_field and states.get(entry.id, {}).get(entry.shared_field):
                self._build(entry.id)

    def set_up(self, page_id: str, state: PageState) -> None:
        """Whatever `state` does not name is as on a new page."""
        if page_id in self._built:
            self.change(page_id, {**self._usual[page_id], **state})
        else:
            self._waiting[page_id] = state

    def change(self, page_id: str, state: PageState) -> None:
        page = self._built[page_id][0]
        page.notices.clear(self)
        if refused := apply_state(page.fields(), state):
            settings = listed(f"{name} = {str(value)[:40]}" for name, value in refused.items())
            page.notices.add(self, Notice(f"This page cannot take the stored {settings}."))
        page.restored()
