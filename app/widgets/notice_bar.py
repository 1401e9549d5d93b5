"""Shows a page's notices and failures."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from app.engine.engine import JobSlot
from app.widgets.controls import IconButton, button, column, label, row
from app.widgets.option_names import in_window_terms
from app.widgets.theme import theme
from core.jobs.events import Event, Notice
from core.lanes import Failure

_ICONS = {"info": "information-outline", "warning": "alert-outline", "error": "alert-circle-outline"}
_LEVELS = ("error", "warning", "info")
_FLASH_MILLISECONDS, _SHOWN, _KEPT = 6000, 3, 30


class Strip(QFrame):
    """One tinted line with an icon. Its level is "info", "warning" or "error"."""

    def __init__(self, *trailing: QWidget) -> None:
        super().__init__()
        self._level = "info"
        self._icon = QLabel()
        self.text = label(wrap=True)
        self.text.setMinimumWidth(1)  # a long path must not widen the page
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = row(self._icon, self.text, *trailing, stretch=self.text)
        layout.setContentsMargins(10, 3, 4, 3)
        self.setLayout(layout)
        theme().changed.connect(self._restyle)

    def say(self, level: str, text: str) -> None:
        self.text.setText(text)
        if level != self.property("role"):
            self._level = level
            self.setProperty("role", level)
            self.style().polish(self)
            self._restyle()

    def _restyle(self) -> None:
        colours, size = theme().colours, theme().px(18)
        icon = theme().icon(_ICONS[self._level], colours.error if self._level == "error" else colours.text)
        self._icon.setPixmap(icon.pixmap(QSize(size, size)))
        self._icon.setAccessibleName(self._level)


class Said(NamedTuple):
    level: str
    text: str


class StripList(QWidget):
    """A strip for each message."""

    def __init__(self, dismiss: Callable[[Said], object] | None = None, role: str = "") -> None:
        super().__init__()
        self._dismiss, self._role, self._layout = dismiss, role, column(spacing=3)
        self._strips, self._said = list[Strip](), list[Said]()
        self.setLayout(self._layout)

    def show_all(self, said: Sequence[Said]) -> None:
        self._said = list(said)
        for at in range(len(self._strips), len(said)):
            closing = [IconButton("close", "Dismiss", partial(self._close, at))] if self._dismiss else []
            self._strips.append(strip := Strip(*closing))
            strip.text.setProperty("role", self._role)
            self._layout.addWidget(strip)
        for at, strip in enumerate(self._strips):
            strip.setVisible(at < len(said))
            strip.say(*said[at] if at < len(said) else ("info", ""))

    def _close(self, at: int) -> None:
        assert self._dismiss
        self._dismiss(self._said[at])


class NoticeBar(QWidget):
    """The newest messages, each by itself. A job's stay until its next run has something else to say."""

    def __init__(self) -> None:
        super().__init__()
        self._messages: dict[object, list[Notice | Failure]] = {}  # the source that spoke last is last
        self._outdated: set[object] = set()
        self._muted: set[object] = set()
        self.earlier = deque[Said](maxlen=_KEPT)  # all that was said, the newest first
        self.shown_elsewhere: tuple[type[Notice], ...] = ()  # kinds that the page has its own place for
        self.warnings_only: set[JobSlot] = set()  # jobs whose routine notes have their own place
        self._details = ""
        self._copy = button("Copy details", lambda: QGuiApplication.clipboard().setText(self._details))
        self._flashed: object = None
        self._fading = QTimer(self, interval=_FLASH_MILLISECONDS)
        self._fading.timeout.connect(self._fade)
        self._lay_out()
        self.hide()

    def _lay_out(self) -> None:
        self._list = StripList(self._dismiss)
        self.setLayout(row(self._list, self._copy, stretch=self._list))

    def flash(self, source: object, text: str) -> None:
        """A confirmation, which goes by itself."""
        self._fade()
        self.clear(source)
        self.add(source, Notice(text, warning=False))
        self._flashed = source
        self._fading.start()

    def _fade(self) -> None:
        self._fading.stop()
        if said := self._messages.get(self._flashed):
            self._messages[self._flashed] = [each for each in said if _level(each) != "info"]
            self._refresh()

    @property
    def text(self) -> str:
        return " ".join(dict.fromkeys(map(_text, self._shown())))

    def _shown(self) -> list[Notice | Failure]:
        return [each for source, said in self._messages.items() if source not in self._muted for each in said]

    def set_muted(self, source: object, muted: bool) -> None:
        """Keep a source's messages, but not in view."""
        (self._muted.add if muted else self._muted.discard)(source)
        self._refresh()

    def follow(self, slot: JobSlot, *, failures: bool = True) -> None:
        def on_event(event: Event) -> None:
            if isinstance(event, Notice) and not isinstance(event, self.shown_elsewhere):
                if event.warning or type(event) is not Notice or slot not in self.warnings_only:
                    self.add(slot, event)
                else:
                    self._remember(_as_said(event))
            if slot in self.warnings_only and slot in self._outdated:  # a run is too long to wait for its end
                self.clear(slot)

        # Clearing at the start would make the page jump at every key press.
        slot.started.connect(lambda: self._outdated.add(slot))
        slot.received.connect(on_event)
        if failures:
            slot.failed.connect(lambda failure: self.add(slot, failure))
        slot.ended.connect(lambda: self.clear(slot) if slot in self._outdated and not slot.busy else None)

    def add(self, source: object, message: Notice | Failure) -> None:
        if source in self._outdated:
            self._outdated.discard(source)
            self._messages.pop(source, None)
        self._messages[source] = [*self._messages.pop(source, ()), message]
        self._remember(_as_said(message))
        self._refresh()

    def _remember(self, said: Said) -> None:
        if said in self.earlier:
            self.earlier.remove(said)
        self.earlier.appendleft(said)

    def clear(self, source: object) -> None:
        self._outdated.discard(source)
        if self._messages.pop(source, None):
            self._refresh()

    @property
    def present(self) -> list[Said]:
        """The newest first. Of one job's, a failure or a warning goes before its routine notes."""
        sources = (said for source, said in reversed(self._messages.items()) if source not in self._muted)
        ordered = (
            sorted(map(_as_said, said[::-1]), key=lambda each: _LEVELS.index(each.level)) for said in sources
        )
        return list(dict.fromkeys(each for own in ordered for each in own))

    def _dismiss(self, said: Said) -> None:
        for source in self._messages.keys() - self._muted:
            self._messages[source] = [each for each in self._messages[source] if _as_said(each) != said]
        self._refresh()

    def _refresh(self) -> None:
        everything = self._shown()
        self._details = "\n".join(
            each.details for each in everything if isinstance(each, Failure) and each.details
        )
        self._copy.setVisible(bool(self._details))
        self.setVisible(bool(everything))
        self._show_messages()

    def _show_messages(self) -> None:
        self._list.show_all(self.present[:_SHOWN])


def _as_said(message: Notice | Failure) -> Said:
    return Said(_level(message), _text(message))


def _level(message: Notice | Failure) -> str:
    return "error" if isinstance(message, Failure) else "warning" if message.warning else "info"


def _text(message: Notice | Failure) -> str:
    return in_window_terms(message.message if isinstance(message, Failure) else message.text, message.options)
