"""Presses keys on the Rate tab of the real window, and is then killed: `python -m … KEYS`."""

import sys

from PySide6.QtTest import QTest

from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.window import MainWindow
from tests.support.killing import die

application = create_application()
window = MainWindow(Engine())
window.show()
page = window.open_page("Evaluate")
page.tabs.open(page.rate)
while page.state.opened is None:
    QTest.qWait(20)
QTest.keyClicks(page.rate, sys.argv[1])
die()
