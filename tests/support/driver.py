"""Uses the window as a person does: by clicks and keys."""

import shiboken6
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent, QMouseEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QInputDialog

from app.engine.engine import Engine
from app.shell.palette import Palette
from app.shell.questions import QuestionDialog
from app.shell.window import MainWindow

LEFT = Qt.MouseButton.LeftButton
CONTROL = Qt.KeyboardModifier.ControlModifier


def open_window(qtbot, engine):
    """The real main window, at the smallest size that it must fit."""
    window = MainWindow(engine)
    window.resize(1280, 720)
    window.show()
    window.activateWindow()
    qtbot.waitActive(window)
    return window


def close_window(window):
    if shiboken6.isValid(window):
        window.close()
        assert window.context.engine.shut_down(20)
        window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


class Driver:
    def __init__(self, qtbot, window, monkeypatch):
        self.qtbot, self.window, self._monkeypatch = qtbot, window, monkeypatch
        self._to_open = self._to_save = None

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def rest(self):
        """Until no job runs, and no event is left that could start one."""
        engine = self.window.context.engine

        def is_idle():
            for _ in range(3):  # an event may post another, as a resize does
                QApplication.processEvents()
            return not engine.busy_slots()

        self.wait(is_idle)

    def settle(self):
        """As `rest`, and what a view has put off for a moment, such as a redraw, is done too."""
        self.rest()
        while due := [
            each for each in self.window.findChildren(QTimer) if each.isSingleShot() and each.isActive()
        ]:
            due[0].stop()
            due[0].timeout.emit()
            self.rest()

    def reopen(self, *, wait=True):
        """Quit, and start the app again."""
        close_window(self.window)
        self.window = open_window(self.qtbot, Engine())
        if wait:
            self.settle()
        return self.window

    def visit(self, title):
        page = self.open(title)
        self.settle()
        return page

    def click(self, widget, box=None):
        assert widget.isVisible()
        assert widget.isEnabled()
        target = widget.viewport() if hasattr(widget, "viewport") else widget
        if box is None and hasattr(widget, "checkState"):
            box = widget.rect().adjusted(0, 0, 16 - widget.width(), 0)
        self.qtbot.mouseClick(target, LEFT, pos=(box or target.rect()).center())

    def point(self, view, box, buttons=Qt.MouseButton.NoButton):
        at, nothing = QPointF(box.center()), Qt.KeyboardModifier.NoModifier
        move = QMouseEvent(
            QEvent.Type.MouseMove,
            at,
            view.viewport().mapToGlobal(at),
            Qt.MouseButton.NoButton,
            buttons,
            nothing,
        )
        QApplication.sendEvent(view.viewport(), move)

    def drag(self, view, start, end):
        self.qtbot.mousePress(view.viewport(), LEFT, pos=start.center())
        self.point(view, end, LEFT)
        self.qtbot.mouseRelease(view.viewport(), LEFT, pos=end.center())

    def drop(self, *paths, wait=True):
        content = QMimeData()
        content.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        nothing = Qt.KeyboardModifier.NoModifier
        self.window.dropEvent(QDropEvent(QPointF(400, 300), Qt.DropAction.CopyAction, content, LEFT, nothing))
        if wait:
            self.rest()

    def press(self, within, caption):
        (found,) = (
            each
            for each in within.findChildren(QAbstractButton)
            if each.isVisible() and (each.text() or each.accessibleName()).startswith(caption)
        )
        self.click(found)

    def key(self, widget, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.keyClick(widget, key, modifier)

    def type(self, widget, text):
        """Replace what is there."""
        widget.setFocus()
        self.key(widget, Qt.Key.Key_A, CONTROL)
        self.key(widget, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(widget, text)

    def open(self, title):
        pages = self.window.sidebar.pages
        self.click(pages, pages.visualItemRect(pages.findItems(title, Qt.MatchFlag.MatchExactly)[0]))
        return self.window.open_page(title)

    def tab(self, tabs, title):
        bar = tabs.tabBar()
        self.click(bar, bar.tabRect([bar.tabText(index) for index in range(bar.count())].index(title)))

    def menu_items(self, button):
        button.menu().popup(button.mapToGlobal(button.rect().bottomLeft()))
        captions = [action.text() for action in button.menu().actions() if action.text()]
        button.menu().hide()
        return captions

    def pick(self, button, caption):
        menu = button.menu()
        menu.popup(button.mapToGlobal(button.rect().bottomLeft()))
        action = next(action for action in menu.actions() if action.text().startswith(caption))
        menu.setActiveAction(action)
        self.key(menu, Qt.Key.Key_Return)
        self.window.activateWindow()

    def pick_within(self, button, submenu, caption):
        button.menu().aboutToShow.emit()
        inner = next(each for each in button.menu().actions() if each.text().startswith(submenu)).menu()
        next(each for each in inner.actions() if each.text().startswith(caption)).trigger()

    def focus(self):
        self.window.activateWindow()
        self.qtbot.waitUntil(lambda: QApplication.activeWindow() is self.window)

    def command(self, words):
        """Through the palette, by keys alone."""
        self.focus()
        self.key(self.window, Qt.Key.Key_K, CONTROL)
        palette = self.dialog(Palette)
        self.qtbot.keyClicks(palette.search, words)
        assert palette.table.rows(), words
        self.key(palette.search, Qt.Key.Key_Return)

    def dialog(self, kind):
        return next(each for each in self.window.findChildren(kind) if each.isVisible())

    def allow_files(self):
        """Presses Send whenever the window asks whether files may go to a host."""
        timer = QTimer(self.window, interval=20)
        asking = self.window.findChildren
        timer.timeout.connect(
            lambda: [self.press(each, "Send") for each in asking(QuestionDialog) if each.isVisible()]
        )
        timer.start()

    def answer_file_dialogs(self, path, to_save=None):
        if self._to_open is None:  # once, since every patch is remembered until the test ends
            self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: self._to_open)
            self._monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (self._to_open, ""))
            self._monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([self._to_open], ""))
            self._monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (self._to_save, ""))
        self._to_open, self._to_save = str(path), str(to_save or path)

    def pick_folder(self, picker, folder):
        self.answer_file_dialogs(folder)
        self.pick(picker, "Model or run folder")
        self.rest()

    def pick_name(self, picker, name):
        self.pick(picker, "Hub model by name")
        dialog = next(each for each in picker.findChildren(QInputDialog) if each.isVisible())
        self.qtbot.keyClicks(dialog.focusWidget(), name)
        self.key(dialog, Qt.Key.Key_Return)
