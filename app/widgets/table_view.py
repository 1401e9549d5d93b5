"""A read-only table that asks for its cells as they are shown, so its length costs nothing."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol, TypeAlias, runtime_checkable

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, QTimer, Signal
from PySide6.QtGui import QFont, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from app.widgets.controls import as_tooltip, described
from app.widgets.theme import theme

Index: TypeAlias = QModelIndex | QPersistentModelIndex
Table: TypeAlias = tuple[Sequence[str], Iterable[Sequence[str | float]]]  # its names and its rows
_ROOT = QModelIndex()
_LONGEST_CELL = 1000
_LINE_BREAK = re.compile("[\n\r\x85\u2028\u2029]")


@runtime_checkable
class Tabular(Protocol):
    def as_table(self) -> Table:
        """The rows are read on another thread, so they must not touch the view."""


class _Rows(QAbstractTableModel):
    names: Sequence[str] = ()
    count = 0
    font: QFont | None = None
    tips: Sequence[str] = ()  # for each row, below the cell's own text
    cells: Callable[[int], Sequence[str]]
    has_failed = False

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else self.count

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.names)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | QFont | None:
        if role == Qt.ItemDataRole.FontRole:
            return self.font
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        try:
            return self._text(index, role)
        except Exception as error:  # if it were raised while Qt measures a column, PySide would crash
            if not self.has_failed:  # the message redraws the table, so only the first is reported
                QTimer.singleShot(0, self, partial(sys.excepthook, type(error), error, error.__traceback__))
            self.has_failed = True
            return None

    def _text(self, index: Index, role: int) -> str:
        cell = self.cells(index.row())[index.column()]
        cell = cell if len(cell) <= _LONGEST_CELL else cell[:_LONGEST_CELL] + "…"
        tip = f"\n{self.tips[index.row()]}" if self.tips else ""
        return _LINE_BREAK.sub("↵", cell) if role == Qt.ItemDataRole.DisplayRole else as_tooltip(cell + tip)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.names):
            return None
        if role == Qt.ItemDataRole.ToolTipRole:
            return as_tooltip(self.names[section])
        return self.names[section] if role == Qt.ItemDataRole.DisplayRole else None


class TableView(QTableView):
    row_chosen = Signal(int)

    def __init__(self, name: str, *, grows: bool = True) -> None:
        super().__init__(wordWrap=False)
        self._grows, self._lines, self._marking = grows, 1, False
        self._rows_in_sight: int | None = None
        self.setTabKeyNavigation(False)
        described(self, name)
        self._rows, self._wide = _Rows(self), [0]
        self.setModel(self._rows)
        self.selectionModel().currentRowChanged.connect(
            lambda index, _: (
                self.row_chosen.emit(index.row()) if index.isValid() and not self._marking else None
            )
        )
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.horizontalHeader().setResizeContentsPrecision(30)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        theme().changed.connect(self._restyle)
        self._restyle()

    def show_rows(
        self,
        names: Sequence[str],
        count: int,
        cells: Callable[[int], Sequence[str]],
        wide: int | Sequence[int],
        tips: Sequence[str] = (),
    ) -> None:
        """The `wide` columns share the room that the others leave."""
        self._rows.beginResetModel()
        self._rows.names, self._rows.count, self._rows.cells = names, count, cells
        self._rows.tips, self._rows.has_failed = tips, False
        self._wide = [wide] if isinstance(wide, int) else list(wide)
        self._rows.endResetModel()
        self._restyle()

    def mark_row(self, row: int) -> None:
        """Select it without a signal."""
        self._marking = True
        self.selectRow(row)
        self._marking = False

    def selected_rows(self) -> list[int]:
        selection = self.selectionModel().selection()  # as ranges, since there may be 100,000 rows
        ranges = map(selection.at, range(selection.count()))
        return sorted({at for each in ranges for at in range(each.top(), each.bottom() + 1)})

    def wrap_lines(self, lines: int) -> None:
        self._lines = lines
        self.setWordWrap(lines > 1)

    def fit_rows(self, count: int) -> None:
        """Set the table's height to that of its header and `count` rows."""
        self._rows_in_sight = count
        self._restyle()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._restyle()

    def _fit_columns(self) -> None:
        names, wide = self._rows.names, self._wide
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        for index in range(len(names)):
            header.resizeSection(
                index,
                min(
                    max(self.sizeHintForColumn(index), header.sectionSizeHint(index)) + 12,
                    max(theme().px(90 if wide else 220), self.width() // max(3, len(names) - 1)),
                ),
            )
            if index in wide:
                header.setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)

    def as_table(self) -> Table:
        return self._rows.names, self.rows()

    def rows(self) -> list[Sequence[str]]:
        return [self._rows.cells(index) for index in range(self._rows.count)]

    def _restyle(self) -> None:
        """A few rows grow, with their type, to use the room."""
        px = theme().px
        height = max(
            px(26), min(self.viewport().height() // max(1, self._rows.count), px(110 if self._grows else 0))
        )
        self._rows.font = QFont(self.font())
        self._rows.font.setPixelSize(
            max(px(14), min(height * 2 // 5, self.width() // (16 + 4 * len(self._rows.names)), px(22)))
        )
        height += (self._lines - 1) * self.fontMetrics().lineSpacing()
        self.verticalHeader().setDefaultSectionSize(height)
        if self._rows_in_sight is not None:
            header = self.horizontalHeader().sizeHint().height()
            self.setFixedHeight(self._rows_in_sight * height + header + 2 * self.frameWidth())
        self.horizontalHeader().setMinimumSectionSize(px(50))
        self._fit_columns()
