"""Types on the Masking page of the real window, and is killed a moment later: `python -m … TEXT`."""

import sys

from PySide6.QtTest import QTest

from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.window import MainWindow
from core.storage.workspaces import present_workspace_path
from tests.support.killing import die

application = create_application()
window = MainWindow(Engine())
window.show()
editor = window.open_page("Masking").editor.text
editor.selectAll()
QTest.keyClicks(editor, sys.argv[1])
for _ in range(300):
    if sys.argv[1] not in present_workspace_path().read_text(encoding="utf-8"):
        QTest.qWait(50)
die()
