"""Starts Qt, shows the window, and ends cleanly."""

import os
import signal
import sys

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from app.engine.collector import GarbageCollector
from app.engine.engine import Engine
from app.shell.window import MainWindow
from resources import resource_path


def create_application() -> QApplication:
    application = QApplication(sys.argv[:1])
    application.setApplicationName("Clozelab")
    application.setStyle("Fusion")
    application.setWindowIcon(QIcon(str(resource_path("icon.svg"))))
    GarbageCollector(application)
    return application


def run_window() -> int:
    application, engine = create_application(), Engine()
    window = MainWindow(engine)
    sys.excepthook = lambda _kind, error, _traceback: window.report_error(error)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: application.quit())
    window.show()
    status = application.exec()
    if not engine.shut_down():
        # Python would tear down torch under a thread that is still inside it, and abort.
        os._exit(status)
    return status
