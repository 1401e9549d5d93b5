"""The manual, in a window of its own beside the pages. It needs no network."""

from typing import Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QImage,
    QTextCursor,
    QTextDocument,
    QTextLength,
    QTextTable,
)
from PySide6.QtWidgets import QDialog, QListWidget, QTextBrowser, QWidget

from app.widgets.controls import IconButton, column, described, line_edit, row
from app.widgets.manual import anchor_of, headings, manual_folder, text_of
from app.widgets.theme import theme


class _Text(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl | str) -> Any:
        """A picture is made to fit the page."""
        image = QImage(str(manual_folder() / QUrl(name).path()))
        width = min(image.width(), self.viewport().width() - theme().px(60))
        return (
            None if image.isNull() else image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        )

    def show_page(self, page: str, anchor: str) -> None:
        self.setMarkdown(text_of(page))
        document, found = self.document(), None
        document.setDocumentMargin(theme().px(14))
        self._restyle(document)
        block = document.begin()
        while block.isValid() and not found:
            found = (
                block if block.blockFormat().headingLevel() and anchor_of(block.text()) == anchor else None
            )
            block = block.next()
        top = document.documentLayout().blockBoundingRect(found).top() if found else 0
        self.verticalScrollBar().setMaximum(max(self.verticalScrollBar().maximum(), int(top)))
        self.verticalScrollBar().setValue(int(top))

    def _restyle(self, document: QTextDocument) -> None:
        """Qt's Markdown has cramped paragraphs and tables, and links in a blue that a dark theme hides."""
        for table in (each for each in document.rootFrame().childFrames() if isinstance(each, QTextTable)):
            look = table.format()
            look.setCellPadding(theme().px(5))
            look.setWidth(QTextLength(QTextLength.Type.PercentageLength, 100))
            table.setFormat(look)
        block, links = document.begin(), []
        while block.isValid():
            links += [(block.position(), each) for each in block.textFormats() if each.format.isAnchor()]
            spacing = block.blockFormat()
            if not (QTextCursor(block).currentTable() or spacing.nonBreakableLines()):
                spacing.setBottomMargin(theme().px(8))
                spacing.setTopMargin(theme().px(16 if spacing.headingLevel() > 1 else 8))
            spacing.setNonBreakableLines(False)  # a long command wraps
            QTextCursor(block).setBlockFormat(spacing)
            block = block.next()
        for start, link in links:
            cursor, own = QTextCursor(document), link.format
            cursor.setPosition(start + link.start)
            cursor.setPosition(start + link.start + link.length, QTextCursor.MoveMode.KeepAnchor)
            own.setForeground(QColor(theme().colours.accent))
            cursor.setCharFormat(own)


class ManualWindow(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Manual")
        self._pages = list({each.page: each.page_title for each in headings()}.items())
        self._pages.sort(key=lambda each: (each[0] != "tour.md", each[1].removeprefix("The ").casefold()))
        self._visited = list[str]()
        self.contents = described(QListWidget(), "The manual's pages")
        self.contents.addItems([title for _, title in self._pages])
        self.contents.setFixedWidth(theme().px(200))
        self.text = described(_Text(openLinks=False), "The manual")
        self.finding = line_edit("Find in this page", "Find in this page")
        self.back = IconButton("chevron-left", "The page before", self._go_back)
        reading = column(row(self.back, self.finding), self.text, stretch=self.text)
        self.setLayout(row(self.contents, reading, stretch=reading))
        self.setContentsMargins(10, 10, 10, 10)
        self.resize(min(theme().px(1060), parent.width()), min(theme().px(760), parent.height() - 40))
        self.contents.currentRowChanged.connect(self._on_chosen)
        self.text.anchorClicked.connect(self._on_link)
        self.finding.returnPressed.connect(self._find)
        theme().changed.connect(self._show_again)

    @property
    def link(self) -> str:
        return self._visited[-1] if self._visited else ""

    def go(self, link: str) -> None:
        """`page.md#heading`, as the manual's own links are."""
        page, _, anchor = link.partition("#")
        page = page or self.link.partition("#")[0]
        self._visited.append(page + f"#{anchor}" * bool(anchor))
        self.show()
        self.raise_()
        self.contents.setCurrentRow([name for name, _ in self._pages].index(page))
        self.text.show_page(page, anchor)
        self.back.setEnabled(len(self._visited) > 1)

    def _show_again(self) -> None:
        if self.isVisible():
            self.go(self._visited.pop())

    def _on_chosen(self, at: int) -> None:
        if self._pages[at][0] != self.link.partition("#")[0]:
            self.go(self._pages[at][0])

    def _on_link(self, address: QUrl) -> None:
        if address.scheme() == "https":
            QDesktopServices.openUrl(address)
        elif not address.path() or address.path() in dict(self._pages):
            self.go(address.toString())

    def _go_back(self) -> None:
        self._visited.pop()
        self.go(self._visited.pop())

    def _find(self) -> None:
        if not self.text.find(self.finding.text()):
            self.text.moveCursor(QTextCursor.MoveOperation.Start)
            self.text.find(self.finding.text())
