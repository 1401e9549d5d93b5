"""The real window, with real models and an empty data folder, for a script to drive."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QEventLoop, QTimer

from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.window import MainWindow
from core.models.sources import fetch_model


def wait_until(condition: Callable[[], object], seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while True:
        loop = QEventLoop()
        QTimer.singleShot(300, loop.quit)
        loop.exec()
        if condition():
            return
        if time.monotonic() > deadline:
            raise TimeoutError("The window did not come to rest.")


def rest(window: MainWindow) -> None:
    for _ in range(2):  # the second wait lets delayed painting finish
        wait_until(lambda: not window.context.engine.busy_slots())


@contextmanager
def staged_window(*models: str) -> Iterator[MainWindow]:
    for name in models:
        list(fetch_model(name))
    with tempfile.TemporaryDirectory() as home:
        os.environ["CLOZELAB_HOME"] = home
        _application, engine = create_application(), Engine()
        window = MainWindow(engine)
        window.show()
        rest(window)
        yield window
        window.close()
        engine.shut_down()
