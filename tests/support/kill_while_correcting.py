"""Corrects labels in the window, and prints each once its row shows it as saved. It waits to be killed."""

import json
import sys

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.window import MainWindow
from scripts.stage import wait_until

application, window = create_application(), MainWindow(Engine())
window.show()
state = {"sentence_model": sys.argv[1], "data": {"file": sys.argv[2]}, "data_view": "suspects"}
window.pages.open_with("finetune", state)
audit = window.pages.current.data_tab.audit
wait_until(lambda: audit.audited, 100)
for row, suspect in enumerate(audit.audited.ranking):
    QTest.keyClick(audit.suspects.table, Qt.Key.Key_2)
    assert audit.suspects.table.rows()[row][-1].startswith("✓")
    print(json.dumps([audit.audited.data.examples[suspect.place].line, *suspect.suggestions[1]]), flush=True)
wait_until(lambda: False, 30)
