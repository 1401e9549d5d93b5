"""Undo and redo for the inputs of the page in sight.

A page says what its inputs are, for workspaces. So an edit is a difference between two readings of them,
and no control needs code of its own.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QPlainTextEdit, QWidget

from app.engine.context import Context
from app.shell.pages import VIEW_FIELDS, PageStack
from core.storage.workspaces import PageState

_MOST_STEPS = 100
_PAUSE_MILLISECONDS = 400  # changes that follow each other sooner are one step


class _Edit(NamedTuple):
    before: PageState
    after: PageState


class History(QObject):
    def __init__(self, context: Context, pages: PageStack) -> None:
        super().__init__(pages)
        self._pages, self._is_restoring = pages, False
        self._done = defaultdict[str, deque[_Edit]](lambda: deque(maxlen=_MOST_STEPS))  # by page
        self._undone = defaultdict[str, list[_Edit]](list)
        self._known: dict[str, PageState] = {}
        self._last_seen: PageState = {}
        timer = QTimer(self, interval=_PAUSE_MILLISECONDS)
        timer.timeout.connect(self._look)
        timer.start()
        for signal in (context.about_to_edit, pages.leaving, pages.opened):
            signal.connect(lambda *_: self.record())
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus)

    def _inputs(self) -> PageState:
        return {name: value for name, value in self._pages.state().items() if name not in VIEW_FIELDS}

    def _look(self) -> None:
        before, self._last_seen = self._last_seen, self._inputs()
        if before == self._last_seen:
            self.record()

    def record(self) -> None:
        """Whatever has changed on the open page becomes a step."""
        page = self._pages.current_id
        if self._is_restoring or not page:
            return
        now = self._inputs()
        if (before := self._known.setdefault(page, now)) != now:
            self._known[page] = now
            self._done[page].append(_Edit(before, now))
            self._undone[page].clear()

    def forget(self) -> None:
        """When a workspace replaces every page. It keeps a copy of what was there."""
        for steps in (self._known, self._done, self._undone):
            steps.clear()
        self.record()

    def undo(self) -> None:
        if self._pages.current.undo():
            return
        self.record()
        if self._done[page := self._pages.current_id]:
            self._undone[page].append(edit := self._done[page].pop())
            self._restore(page, edit.before)
        else:
            self._pages.current.notices.flash(self, "There is nothing to undo on this page.")

    def redo(self) -> None:
        self.record()
        if self._undone[page := self._pages.current_id]:
            self._done[page].append(edit := self._undone[page].pop())
            self._restore(page, edit.after)
        else:
            self._pages.current.notices.flash(self, "There is nothing to redo on this page.")

    def _restore(self, page: str, state: PageState) -> None:
        self._is_restoring = True
        try:
            self._pages.open_with(page, state)
        finally:
            self._is_restoring = False
        self._known[page] = self._inputs()

    def _on_focus(self, _old: QWidget | None, new: QWidget | None) -> None:
        if isinstance(new, QAbstractSpinBox | QLineEdit | QPlainTextEdit) and self._pages.isAncestorOf(new):
            new.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A box would keep Undo for its own typing, and pass over the other edits made since."""
        keys = QKeySequence.StandardKey
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.ShortcutOverride:
            return False
        return (event.matches(keys.Undo) or event.matches(keys.Redo)) and (
            isinstance(watched, QAbstractSpinBox) or watched in self._pages.current.fields().values()
        )
