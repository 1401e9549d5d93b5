"""Builders for plain controls, so that each has an accessible name and shows the user's text as text."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QInputDialog,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QSlider,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.widgets.manual import explanation
from app.widgets.theme import theme

Widget = TypeVar("Widget", bound=QWidget)
Box = TypeVar("Box", bound=QBoxLayout)
IN_FIGURES = "in_figures"  # the property of a finding, or of a control whose value is part of a title


def as_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so it is always given HTML, with the text escaped."""
    return f"<div style='white-space: pre-wrap'>{html.escape(text)}</div>" if text else ""


def as_caption(text: str) -> str:
    """For buttons, menus and tabs, which would take & for a shortcut."""
    return text.replace("&", "&&").replace("\t", " ")


def shortened(widget: QWidget, text: str, width: int) -> str:
    return widget.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, theme().px(width))


def described(widget: Widget, name: str, tip: str = "") -> Widget:
    widget.setAccessibleName(name)
    widget.setAccessibleDescription(tip)
    widget.setToolTip(as_tooltip("\n\n".join(filter(None, (explanation(name), tip)))))
    return widget


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


def finding(*, wrap: bool = True) -> QLabel:
    """A heading that says what a view shows. A figure of the view keeps it."""
    widget = label(role="heading", wrap=True) if wrap else ElidedLabel(role="heading")
    widget.setProperty(IN_FIGURES, True)
    return widget


class ElidedLabel(QLabel):
    """One line that never widens its layout. The tooltip has the whole text."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(as_tooltip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


class _MainButton(QPushButton):
    """It may turn into Stop or Add to queue, which the second half of a double-click must not press."""

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        event.accept()


def button(text: str, action: Callable[[], object], tip: str = "", role: str = "") -> QPushButton:
    widget = described((_MainButton if role == "primary" else QPushButton)(text), text, tip)
    widget.setProperty("role", role)
    widget.clicked.connect(lambda: action())
    return widget


class IconButton(QToolButton):
    def __init__(self, icon: str, name: str, action: Callable[[], object] | None = None) -> None:
        super().__init__()
        self._icon = icon
        described(self, name, name)
        if action:
            self.clicked.connect(lambda: action())
        theme().changed.connect(self._restyle)
        self._restyle()

    def _restyle(self) -> None:
        self.setIcon(theme().icon(self._icon))
        self.setIconSize(QSize(theme().px(16), theme().px(16)))
        self.setMinimumSize(theme().px(20), theme().px(20))  # a crowded layout could leave the icon no room


def menu_button(
    text: str, items: Iterable[tuple[str, Callable[[], object]]] = (), tip: str = ""
) -> QPushButton:
    widget = described(QPushButton(text), text, tip)
    widget.setProperty("role", "menu")
    widget.setMenu(QMenu(widget))
    for caption, action in items:
        widget.menu().addAction(as_caption(caption), action)
    return widget


def empty_menu(menu: QMenu) -> None:
    """`QMenu.clear` alone would keep every submenu that the menu has ever had."""
    for old in menu.findChildren(QMenu):
        old.deleteLater()
    menu.clear()


def whole_number(name: str, lowest: int, highest: int, value: int, tip: str) -> QSpinBox:
    return described(QSpinBox(minimum=lowest, maximum=highest, value=value), name, tip)


class _NumberBox(QDoubleSpinBox):
    """Keeps small values exactly, and shows no trailing zeros."""

    def textFromValue(self, value: float) -> str:
        return super().textFromValue(value).rstrip("0").rstrip(self.locale().decimalPoint())


def number(
    name: str, lowest: float, highest: float, value: float, tip: str, step: float = 0.05
) -> QDoubleSpinBox:
    box = _NumberBox(decimals=6, minimum=lowest, maximum=highest, singleStep=step)
    box.setValue(value)
    return described(box, name, tip)


def choice(name: str, options: Iterable[str], tip: str) -> QComboBox:
    box = described(QComboBox(), name, tip)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
    box.addItems(list(options))
    return box


class IdChoice(QComboBox):
    """A combo box that workspaces can keep. They hold an option's id, so its caption may be reworded."""

    def __init__(self, name: str, captions: Mapping[str, str], tip: str) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        described(self, name, tip)
        for option_id, caption in captions.items():
            self.addItem(caption, option_id)


def line_edit(name: str, placeholder: str, text: str = "", tip: str = "") -> QLineEdit:
    # The default length limit would cut a long paste without a word.
    return described(QLineEdit(text, placeholderText=placeholder, maxLength=2**31 - 1), name, tip)


def slider(name: str, tip: str, highest: int = 0) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setMaximum(highest)
    widget.setPageStep(1)
    return described(widget, name, tip)


def set_options(box: QComboBox, options: Sequence[str]) -> None:
    """Change what a box offers without a signal, keeping the choice if it is still there."""
    if list(options) != [box.itemText(index) for index in range(box.count())]:
        chosen = box.currentText()
        with QSignalBlocker(box):
            box.clear()
            box.addItems(options)
            box.setCurrentIndex(max(0, box.findText(chosen)))


def check_box(name: str, tip: str) -> QCheckBox:
    return described(QCheckBox(name), name, tip)


def ask_for_text(
    parent: QWidget, title: str, question: str, use: Callable[[str], object], text: str = ""
) -> QInputDialog:
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setLabelText(question)
    dialog.setTextValue(text)
    dialog.textValueSelected.connect(use)
    dialog.open()
    return dialog


def confirm(parent: QWidget, question: str, verb: str, act: Callable[[], object]) -> None:
    box = QMessageBox(QMessageBox.Icon.Warning, verb, question, QMessageBox.StandardButton.Cancel, parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.addButton(verb, QMessageBox.ButtonRole.DestructiveRole).clicked.connect(lambda: act())
    box.setDefaultButton(QMessageBox.StandardButton.Cancel)
    box.open()


def named(control: QWidget) -> QHBoxLayout:
    """A control with its name before it."""
    caption = label(control.accessibleName(), "muted")
    caption.setToolTip(control.toolTip())
    caption.setBuddy(control)
    caption.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
    return row(caption, control, spacing=6)


def _filled(layout: Box, items: Iterable[QWidget | QLayout | None], stretch: object, spacing: int) -> Box:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, int(item is stretch))
        else:
            layout.addWidget(item, int(item is stretch))
    return layout


def row(*items: QWidget | QLayout | None, stretch: object = None, spacing: int = 8) -> QHBoxLayout:
    """None is empty space that takes what is left over, and so does the item given as `stretch`."""
    return _filled(QHBoxLayout(), items, stretch, spacing)


def column(*items: QWidget | QLayout | None, stretch: object = None, spacing: int = 8) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, stretch, spacing)


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget
