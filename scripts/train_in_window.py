"""Drops a Label Studio export and a TSV of the same SST-2 sentences on Fine-tune, and trains on each.

It imports only what is installed, so that `check_install` can run it with another Python.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest

from app.engine.engine import Engine
from app.pages.finetune.page import FinetunePage
from app.shell.application import create_application
from app.shell.window import MainWindow
from core.jobs.events import Event
from core.jobs.tuning import tune_torch
from core.training.events import Trained

_SENTENCES = 4000


def _export(rows: list[list[str]]) -> str:
    def task(number: int, text: str, label: str) -> dict[str, object]:
        choice = {"from_name": "sentiment", "to_name": "text", "type": "choices"}
        annotation = {"id": number, "completed_by": 1, "result": [choice | {"value": {"choices": [label]}}]}
        return {"id": number, "annotations": [annotation], "data": {"text": text}, "updated_by": 1}

    return json.dumps([task(number, *row) for number, row in enumerate(rows, 1)])


def _wait(done: Callable[[], object]) -> None:
    for _ in range(3000):
        loop = QEventLoop()  # QTest.qWait would hold the GIL, and starve the job
        QTimer.singleShot(100, loop.quit)
        loop.exec()
        if done():
            return
    raise TimeoutError("The window did not come to rest.")


def _train(window: MainWindow, page: FinetunePage, path: Path) -> dict[str, object]:
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(str(path))])
    left, no_key = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPointF(400, 300), Qt.DropAction.CopyAction, content, left, no_key))
    _wait(lambda: not window.context.engine.busy_slots())
    events, drawn = list[Event](), set[str]()
    page.trainer.job.received.connect(events.append)
    QTest.mouseClick(page.start_button, left)

    def ended() -> bool:
        drawn.add(page.curves.status.text())  # it changes whenever the curves are redrawn
        return not page.trainer.job.busy

    _wait(ended)
    (trained,) = (event for event in events if isinstance(event, Trained))
    return {
        "layout": page.data.preview.how_read.text(),
        "redrawn": sum(status.startswith("Step ") for status in drawn),
        "scores": dict(trained.validation[0].metrics),
    }


def main() -> None:
    header, *lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()[: _SENTENCES + 1]
    table, export = Path("sentences.tsv").resolve(), Path("project-1.json").resolve()
    table.write_text("\n".join([header, *lines]), encoding="utf-8")
    export.write_text(_export([line.split("\t") for line in lines]), encoding="utf-8")
    tune_torch()
    _application, engine = create_application(), Engine()
    window = MainWindow(engine)
    window.show()
    page = window.open_page("Fine-tune")
    assert isinstance(page, FinetunePage)
    page.picker.choose("BERT-tiny")
    print(json.dumps([_train(window, page, path) for path in (export, table)]))
    window.close()
    engine.shut_down(60)


if __name__ == "__main__":
    main()
