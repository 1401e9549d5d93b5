import os
import threading
from contextlib import closing

import pytest
from huggingface_hub import constants
from PySide6.QtWidgets import QApplication

from app.engine.collector import GarbageCollector
from app.engine.engine import Engine
from app.shell.questions import Questions
from core.jobs.requests import Request
from core.jobs.serialising import from_bytes, to_bytes
from core.storage.settings import Settings, save_settings
from core.storage.workspaces import Workspace, present_workspace_path, write_workspace
from tests.support.driver import Driver, close_window, open_window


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
def window(request, qapp, qtbot, engine):
    """It may leak no widget. It opens on the module's FIRST_PAGE, or on the quickest page to build."""
    if first := getattr(request.module, "FIRST_PAGE", "runs"):
        write_workspace(Workspace(first), present_workspace_path())
    if request.config.getoption("--on-host"):
        shared = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
        request.getfixturevalue("start_host")({"HF_HUB_CACHE": constants.HF_HUB_CACHE} | shared)
        save_settings(Settings(host="gpu"))
        request.getfixturevalue("monkeypatch").setattr(Questions, "_ask", lambda *_: "yes")
    before = set(qapp.topLevelWidgets())
    window = open_window(qtbot, engine)
    yield window
    close_window(window)
    assert not [widget for widget in set(qapp.topLevelWidgets()) - before if widget.isVisible()]


@pytest.fixture
def user(qtbot, window, monkeypatch):
    driver = Driver(qtbot, window, monkeypatch)
    driver.rest()
    yield driver
    close_window(driver.window)  # another one, if it was reopened


@pytest.fixture(autouse=True)
def empty_clipboard():
    yield
    # The offscreen platform would destroy a copied figure after Python has ended, and crash.
    if QApplication.instance():
        QApplication.clipboard().clear()


@pytest.fixture(autouse=True)
def through_bytes(monkeypatch):
    """Every job runs from a copy of its request, and gives copies of its events, as on another computer."""
    events = Request.events

    def copied(request, control=None):
        with closing(events(from_bytes(to_bytes(request)), control)) as job:
            for event in job:
                yield from_bytes(to_bytes(event))

    monkeypatch.setattr(Request, "events", copied)
