"""A page's messages, in the place of its hint, so that they never move the page."""

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.widgets.cards import Card, scrolling
from app.widgets.controls import IconButton, as_tooltip, column, holder, label, row
from app.widgets.notice_bar import NoticeBar, Said, Strip, StripList
from app.widgets.theme import theme


class HeaderNotices(NoticeBar):
    """The newest message is in sight, in two lines. A list of all of them, whole, drops down on a click."""

    changed = Signal()

    def __init__(self, page: QWidget) -> None:
        self._page = page
        super().__init__()

    def _lay_out(self) -> None:
        self.more = IconButton("chevron-down", "List the messages, whole", self.toggle_list)
        self.others = label(role="message")
        close = IconButton("close", "Dismiss", lambda: self._dismiss(self.present[0]))
        self.line = Strip(self._copy, self.others, self.more, close)
        self.line.text.setProperty("role", "message")
        self.line.setContentsMargins(0, 0, 0, 0)
        if inner := self.line.layout():
            inner.setContentsMargins(6, 0, 2, 0)
            inner.setSpacing(4)
        self.line.setParent(self)  # in no layout, which would pass its text's height on to the header
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._list, self._past = StripList(self._dismiss, "message"), StripList(role="message")
        self._past_title, self._none = (
            label("Earlier", "heading"),
            label("This page has no message now.", "muted"),
        )
        self._content = holder(column(self._list, self._none, self._past_title, self._past, None, spacing=4))
        top = row(label("Messages", "heading"), None, IconButton("close", "Close the list", self.toggle_list))
        self.whole = Card(top, area := scrolling(self._content), stretch=area)
        self.whole.setParent(self._page)
        self.whole.hide()

    def toggle_list(self) -> None:
        self.whole.setVisible(self.whole.isHidden())
        self._place()

    def _show_messages(self) -> None:
        present = self.present
        self.line.say(*present[0] if present else ("info", ""))
        self.line.text.setToolTip(as_tooltip(self.line.text.text()))
        self.others.setText(f"+{len(present) - 1}" * (len(present) > 1))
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
        present = self.present
        buttons = theme().px(96) + self.others.sizeHint().width()
        buttons += self._copy.sizeHint().width() if self._details else 0
        room, said = QSize(max(1, self.width() - buttons), self.height()), present[0].text if present else ""
        is_whole, words = self._fits(said, room), said[:600].split(" ")
        while not is_whole and words and not self._fits(" ".join(words) + "…", room):
            words.pop()
        self.line.text.setText(said if is_whole else " ".join(words) + "…")
        if not self.whole.isHidden():
            self._place_list(present)

    def _place_list(self, present: list[Said]) -> None:
        """Over the title too, so that the newest message is not in sight twice."""
        past = [each for each in self.earlier if each not in present]
        self._list.show_all(present)
        self._past.show_all(past)
        self._none.setVisible(not present)
        self._past_title.setVisible(bool(past))
        margin = theme().px(8)
        width = min(
            self._page.width() - 2 * margin, max(theme().px(640), self.geometry().right() + 1 - margin)
        )
        height = self._content.heightForWidth(width - theme().px(44)) + theme().px(64)
        self.whole.setGeometry(margin, 0, width, min(height, self._page.height() * 2 // 3))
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
