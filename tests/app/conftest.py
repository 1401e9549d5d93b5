import threading

import pytest
from PySide6.QtCore import QEvent

from app.engine.collector import GarbageCollector
from app.engine.engine import Engine
from app.shell.window import MainWindow
from tests.support.driver import Driver


@pytest.fixture(scope="session")
def qapp(qapp):
    qapp.setStyle("Fusion")
    GarbageCollector(qapp)
    return qapp


@pytest.fixture
def engine(qapp):
    engine = Engine()
    yield engine
    assert engine.shut_down(20)
    assert not [thread.name for thread in threading.enumerate() if thread.name.startswith("clozelab-")]


@pytest.fixture
def window(qapp, qtbot, engine):
    """The real main window, at the smallest size that it must fit. It may leak no widget."""
    before = set(qapp.topLevelWidgets())
    window = MainWindow(engine)
    window.resize(1280, 720)
    window.show()
    window.activateWindow()
    qtbot.waitActive(window)
    yield window
    engine.shut_down(20)
    window.close()
    window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not [widget for widget in set(qapp.topLevelWidgets()) - before if widget.isVisible()]


@pytest.fixture
def user(qtbot, window, monkeypatch):
    driver = Driver(qtbot, window, monkeypatch)
    driver.rest()
    return driver
