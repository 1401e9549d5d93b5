"""The real window, with real models and an empty data folder, for a script to drive."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.window import MainWindow
from core.data.catalogue import public_file, source_path
from core.jobs.tuning import tune_torch
from core.models.sources.locating import fetch_model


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


def place_public_data(sources: Iterable[str], datasets: Path) -> None:
    """As if they had been downloaded. `datasets` is the folder that CLOZELAB_DATASETS names."""
    rows = [line.split("\t") for line in (datasets / "files.tsv").read_text(encoding="utf-8").splitlines()]
    for source in sources:
        if found := public_file(source):
            source_path(source).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(
                datasets / next(row[0] for row in rows if found[1].sha256 in row), source_path(source)
            )


@contextmanager
def staged_window(*models: str) -> Iterator[MainWindow]:
    tune_torch()
    for name in models:
        list(fetch_model(name))
    with tempfile.TemporaryDirectory() as home:
        os.environ["CLOZELAB_HOME"] = home
        _application, engine = QApplication.instance() or create_application(), Engine()
        window = MainWindow(engine)
        window.offer.hide()
        window.show()
        rest(window)
        yield window
        window.close()
        engine.shut_down()
