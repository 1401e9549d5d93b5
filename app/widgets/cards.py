"""Panels, and ways of arranging them."""

import math
from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QGridLayout,
    QLayout,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QWidget,
)

from app.widgets.controls import column, holder, label, row
from app.widgets.theme import theme

Item = TypeVar("Item", bound=QWidget)


class Card(QFrame):
    def __init__(self, *items: QWidget | QLayout | None, stretch: object = None) -> None:
        super().__init__()
        self.setProperty("role", "card")
        layout = column(*items, stretch=stretch, spacing=6)
        layout.setContentsMargins(10, 8, 10, 8)
        self.setLayout(layout)


def shares(*parts: tuple[QWidget | QLayout, int], across: bool = True) -> QBoxLayout:
    """Side by side, or one above another, each with its share of the room whatever it holds."""
    layout = row() if across else column()
    for part, share in parts:
        widget = holder(part) if isinstance(part, QLayout) else part
        if across:
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, widget.sizePolicy().verticalPolicy())
        layout.addWidget(widget, share)
    return layout


def scrolling(content: QWidget, within: QStackedWidget | None = None) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    if within is not None:  # while it is empty: each new parent makes Qt style all that is inside again
        within.addWidget(area)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(content)
    content.setAutoFillBackground(False)
    return area


class CardGrid(QScrollArea, Generic[Item]):
    """Cards of one kind in as many columns as fit. They are reused, so focus survives an update."""

    def __init__(self, make: Callable[[int], Item], min_width: int) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._make, self._min_width = make, min_width
        self._pool: list[Item] = []
        self._count = 0
        self._arranged = (0, 0)
        self._grid = QGridLayout()
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(8)
        self.setWidget(holder(self._grid))

    @property
    def cards(self) -> list[Item]:
        return self._pool[: self._count]

    def set_count(self, count: int) -> list[Item]:
        self._pool += map(self._make, range(len(self._pool), count))
        self._count = count
        self._arrange()
        return self.cards

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        rows = math.ceil(self._count / max(1, self.width() // theme().px(self._min_width)))
        columns = math.ceil(self._count / rows) if rows else 1
        if (self._count, columns) == self._arranged:
            return
        self._arranged = self._count, columns
        for index, card in enumerate(self._pool):
            self._grid.removeWidget(card)
            if index < self._count:
                self._grid.addWidget(card, *divmod(index, columns))
            card.setVisible(index < self._count)
        for index in range(self._grid.columnCount()):
            self._grid.setColumnStretch(index, int(index < columns))


class Results(QStackedWidget):
    """A view; or, while there is nothing to view, a sentence that says why."""

    def __init__(self, view: QWidget, hint: str = "", action: QWidget | None = None) -> None:
        super().__init__()
        self._hint = label(hint, "muted", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._hint.setMinimumWidth(1)
        self.addWidget(Card(None, self._hint, row(None, action, None), None))
        self.addWidget(view)

    @property
    def hint(self) -> str | None:
        return None if self.currentIndex() else self._hint.text()

    def show_hint(self, text: str) -> None:
        self._hint.setText(text)
        self.setCurrentIndex(0)

    def show_view(self) -> None:
        self.setCurrentIndex(1)
