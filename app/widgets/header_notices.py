"""A page's messages, in the place of its hint, so that they never move the page."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from app.widgets.controls import IconButton, as_tooltip, column
from app.widgets.notice_bar import NoticeBar, Strip
from app.widgets.theme import theme


class HeaderNotices(NoticeBar):
    """Two lines are in sight. The whole text drops down over the page on a click, or at once for an error."""

    changed = Signal()

    def __init__(self, page: QWidget) -> None:
        self._page, self._said, self._is_open = page, "", False
        super().__init__()

    def _lay_out(self) -> None:
        self.more = IconButton("chevron-down", "Show or hide the whole message", self._toggle)
        self.line = Strip(self._copy, self.more, IconButton("close", "Dismiss", self._dismiss_all))
        self.line.text.setProperty("role", "message")
        self.line.setContentsMargins(0, 0, 0, 0)
        if inner := self.line.layout():
            inner.setContentsMargins(6, 0, 2, 0)
            inner.setSpacing(4)
        self.line.setParent(self)  # in no layout, which would pass its text's height on to the header
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._strips = {level: Strip() for level in ("error", "warning", "info")}
        self.whole = QFrame(self._page)
        self.whole.setAutoFillBackground(True)
        layout = column(*self._strips.values(), spacing=2)
        for strip in self._strips.values():
            strip.text.setProperty("role", "message")
        self.whole.setLayout(layout)
        self.whole.hide()

    def _dismiss_all(self) -> None:
        for level in self._strips:
            self._dismiss(level)

    def _toggle(self) -> None:
        self._is_open = not self._is_open
        self._place()

    def _refresh(self) -> None:
        super()._refresh()
        shown = {level: strip.text.text() for level, strip in self._strips.items() if strip.text.text()}
        if (said := " ".join(shown.values())) != self._said:
            self._said, self._is_open = said, "error" in shown
        self.line.say(next(iter(shown), "info"), said)
        self.line.text.setToolTip(as_tooltip(said))
        self.changed.emit()
        self._place()

    def _fits(self, text: str, room: QSize) -> bool:
        needed = self.line.text.fontMetrics().boundingRect(
            QRect(QPoint(), room), Qt.TextFlag.TextWordWrap, text
        )
        return needed.height() <= room.height() and needed.width() <= room.width()

    def _place(self) -> None:
        self.line.setGeometry(self.rect())
        self.line.text.ensurePolished()
        buttons = theme().px(92) + (self._copy.sizeHint().width() if self._details else 0)
        room = QSize(max(1, self.width() - buttons), self.height())
        is_whole = self._fits(self._said, room)
        words = self._said[:600].split(" ")
        while not is_whole and words and not self._fits(" ".join(words) + "…", room):
            words.pop()
        self.line.text.setText(self._said if is_whole else " ".join(words) + "…")
        self.more.setVisible(not is_whole)
        self.whole.setVisible(self.isVisible() and self._is_open and not is_whole)
        if self.whole.isVisible() and self._page.isAncestorOf(self):
            # Over the title too, so that it hides little of the page, and none of its own buttons.
            corner = QPoint(theme().px(8), self.y())
            width = self.x() + room.width() + theme().px(30) - corner.x()
            self.whole.setGeometry(QRect(corner, QSize(width, self.whole.heightForWidth(width))))
            self.whole.raise_()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Show, QEvent.Type.Move):
            self._place()
        return super().event(event)


class FloatingNotices(NoticeBar):
    """The window's own messages, which lie over the foot of a widget."""

    def __init__(self, over: QWidget) -> None:
        super().__init__()
        self._over = over
        self.setParent(over.parentWidget())
        over.installEventFilter(self)

    def _refresh(self) -> None:
        super()._refresh()
        self._place()

    def _place(self) -> None:
        box = self._over.geometry().adjusted(14, 0, -14, -10)
        box.setTop(box.bottom() - max(0, self.heightForWidth(box.width())))
        self.setGeometry(box)
        self.raise_()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False
