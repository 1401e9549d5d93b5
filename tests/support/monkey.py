"""Uses the whole window at random, from a seed."""

import random
import re

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QLineEdit,
    QPlainTextEdit,
    QSlider,
    QTabBar,
    QWidget,
)

from app.shell.actions import every_action
from app.shell.pages import TITLES
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.plots.probability_bars import ProbabilityBars
from tests.support.driver import LEFT

TEXTS = (
    "",
    " ",
    "[MASK]",
    "the train was [MASK] late",
    "<b>a</b> &amp;",
    "猫 🦒 e\u0301 שלום",
    "=1+1",
    "one\ntwo",
    "0",
    "word " * 90,
)
KEYS = [
    getattr(Qt.Key, f"Key_{name}")
    for name in [
        "Left",
        "Right",
        "Up",
        "Down",
        "Space",
        "Return",
        "Home",
        "End",
        "Backspace",
        "1",
        "3",
        "A",
        "B",
    ]
]
CONTROLS = (
    QAbstractButton,
    QAbstractScrollArea,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QSlider,
    QTabBar,
    ProbabilityBars,
)
# The first would start another program, and the second could ask for a model of gigabytes.
LEFT_ALONE = ("Show folder", "Size")
# A button's menu would wait for a click, and Quit is tried by reopening.
LEFT_ALONE_IN_MENUS = re.compile("Quit|Show folder|› List |On this page.*…")


class Monkey:
    def __init__(self, user, seed, models, files, scratch):
        self.user, self.random, self.models, self.files, self.scratch = (
            user,
            random.Random(seed),
            models,
            files,
            scratch,
        )
        self.history = []

    def act(self):
        chance, window = self.random.random(), self.user.window
        dialogs = [
            each for each in QApplication.topLevelWidgets() if isinstance(each, QDialog) and each.isVisible()
        ]
        self.user.answer_file_dialogs(
            self.random.choice(self.files), self.scratch / self.random.choice(("a.csv", "b.svg", "c"))
        )
        if dialogs:
            dialog = QApplication.activeModalWidget() or dialogs[0]
            self._note("dialog", dialog)
            dialog.reject() if chance < 0.3 else self._use(dialog)
        elif chance < 0.004:
            self._note("close", window)
            self.user.reopen(wait=False)
        elif chance < 0.04:
            go = self.user.open if window.sidebar.isVisible() else window.open_page  # it may be presenting
            self._note("page", go(self.random.choice(TITLES)))
        elif chance < 0.05:
            self._note("drop", window)
            self.user.drop(self.random.choice(self.files), wait=False)
        elif chance < 0.09:
            self._note("cancel", window)
            for slot in window.context.engine.busy_slots()[-1:]:
                slot.cancel()
        elif chance < 0.12:
            self._note("undo", window)
            self.random.choice((window.history.undo, window.history.undo, window.history.redo))()
        elif chance < 0.14:
            actions = [
                each for each in every_action(window.menuBar()) if not LEFT_ALONE_IN_MENUS.search(each[0])
            ]
            way, action = self.random.choice(actions)
            self.history.append(way)
            action.trigger()
        else:
            self._use(window.pages.current if chance < 0.94 else window)
        self.user.qtbot.wait(self.random.choice((1, 1, 1, 5, 40)))
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def open_every_page(self):
        window = self.user.window
        for title in (*TITLES, window.pages.title):
            window.open_page(title)

    def _note(self, what, widget):
        self.history.append(f"{what} {type(widget).__name__} {widget.accessibleName()}")

    def _use(self, within):
        usable = [
            each
            for each in within.findChildren(QWidget)
            if isinstance(each, CONTROLS)
            and each.isVisible()
            and each.isEnabled()
            and each.accessibleName() not in LEFT_ALONE
            and not isinstance(each.parent(), QAbstractSpinBox)
        ]
        if not usable:
            return
        widget, pick = self.random.choice(usable), self.random.choice
        self._note("use", widget)
        if isinstance(widget, ModelPicker) and self.random.random() < 0.9:
            widget.choose(str(pick(self.models)))
        elif getattr(widget, "menu", lambda: None)():
            self._use_menu(widget.menu())
        elif isinstance(widget, QAbstractButton):
            widget.click()
        elif isinstance(widget, QLineEdit | QPlainTextEdit) and not widget.isReadOnly():
            widget.selectAll() if self.random.random() < 0.6 else None
            (widget.insert if isinstance(widget, QLineEdit) else widget.insertPlainText)(pick(TEXTS))
        elif isinstance(widget, QComboBox | QAbstractSpinBox):
            self.user.key(widget, pick((Qt.Key.Key_Up, Qt.Key.Key_Down)))
        else:
            target = widget.viewport() if isinstance(widget, QAbstractScrollArea) else widget
            at = QPoint(
                self.random.randint(1, max(1, target.width())),
                self.random.randint(1, max(1, target.height())),
            )
            self.user.qtbot.mouseClick(target, LEFT, pos=at)
            self.user.key(widget, pick(KEYS))

    def _use_menu(self, menu):
        menu.aboutToShow.emit()
        if actions := [
            each for each in menu.actions() if each.isEnabled() and each.isVisible() and each.text()
        ]:
            action = self.random.choice(actions)
            self.history.append(f"  {action.text()}")
            self._use_menu(action.menu()) if action.menu() else action.trigger()
