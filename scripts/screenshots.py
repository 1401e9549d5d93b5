"""Photographs each page of the real window at work on real models: `make screenshots`."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

from app.engine.engine import Engine
from app.pages.finetune.page import FinetunePage
from app.shell.application import create_application
from app.shell.sidebar import PAGES
from app.shell.window import MainWindow
from core.models.sources import fetch_model
from core.storage.settings import Settings

_MODELS = ("bert-base-uncased", "distilbert-base-uncased", "gpt2")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--all", action="store_true", help="both themes, at 1280×720 and 1920×1080")
    parser.add_argument("--page", action="append", help="only this page")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    looks = [(theme, size) for theme in ("light", "dark") for size in ((1280, 720), (1920, 1080))]
    for name in _MODELS:
        list(fetch_model(name))

    with tempfile.TemporaryDirectory() as home:
        os.environ["CLOZELAB_HOME"] = home
        _application, engine = create_application(), Engine()
        window = MainWindow(engine)
        window.show()

        def rest() -> None:
            wait_until(lambda: not engine.busy_slots())

        for entry in PAGES:
            if arguments.page and entry.folder not in arguments.page:
                continue
            page = window.open_page(entry.title)
            rest()
            if isinstance(page, FinetunePage):
                page.start_button.click()
            for theme, (width, height) in looks if arguments.all else looks[:1]:
                window.context.change_settings(Settings(theme=theme))
                window.resize(width, height)
                rest()
                rest()
                suffix = f"-{theme}-{width}" if arguments.all else ""
                window.grab().save(str(arguments.folder / f"{entry.folder}{suffix}.png"))
        engine.shut_down()


if __name__ == "__main__":
    main()
