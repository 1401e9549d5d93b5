"""A user's first project, with default settings: train, interrupt, resume, export, and look in the window.

It imports only what is installed, so that `check_install` can run it with another Python. Its arguments are
the folder of NLU++, and a folder for two pictures of the window.
"""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

import clozelab
from app.engine.engine import Engine
from app.pages.decoding.page import DecodingPage
from app.pages.runs.page import RunsPage
from app.shell.application import create_application
from app.shell.window import MainWindow
from core.storage.paths import runs_folder

_STEPS_BEFORE_CTRL_C = 40


def _write_table(folds: Path, table: Path) -> int:
    """Returns the number of labels."""
    rows = [row for fold in sorted(folds.glob("fold*.json")) for row in json.loads(fold.read_bytes())]
    with table.open("w", encoding="utf-8", newline="") as file:
        cells = [(row["text"], "|".join(row.get("intents", ()))) for row in rows]
        csv.writer(file).writerows([("text", "labels"), *cells])
    return len({label for row in rows for label in row.get("intents", ())})


def _interrupted_run(table: Path) -> Path:
    script = (
        "import sys, clozelab; clozelab.finetune('all-MiniLM-L6-v2', task='multilabel', train=sys.argv[1])"
    )
    earlier = set(runs_folder().glob("*/metrics.jsonl"))
    with subprocess.Popen([sys.executable, "-c", script, table]) as training:
        while training.poll() is None:
            for log in set(runs_folder().glob("*/metrics.jsonl")) - earlier:
                if log.read_bytes().count(b"\n") > _STEPS_BEFORE_CTRL_C:
                    training.send_signal(signal.SIGINT)
                    return log.parent
            time.sleep(0.2)
    raise SystemExit("Training ended before it could be interrupted.")


def _rest(window: MainWindow) -> None:
    quiet = 0
    while quiet < 3:
        loop = QEventLoop()
        QTimer.singleShot(300, loop.quit)
        loop.exec()
        quiet = 0 if window.context.engine.busy_slots() else quiet + 1


def _look(run: Path, pictures: Path) -> dict[str, object]:
    _application, engine = create_application(), Engine()
    window = MainWindow(engine)
    window.resize(1280, 720)
    window.show()
    runs = window.open_page("Runs")
    assert isinstance(runs, RunsPage)
    _rest(window)
    runs.table.selectRow([each.folder for each in runs.runs].index(run))
    _rest(window)
    window.grab().save(str(pictures / "run.png"))
    points = len(list(runs.comparison.plot.as_table()[1]))
    decoding = window.open_page("Decoding")
    assert isinstance(decoding, DecodingPage)
    decoding.picker.choose("gpt2")
    _rest(window)
    window.grab().save(str(pictures / "strategies.png"))
    written = [column.written.text for column in decoding.columns if column.written]
    window.close()
    engine.shut_down(60)
    return {"points": points, "written": written}


def main() -> None:
    filled = clozelab.fill_mask("bert-base-uncased", "The capital of France is [MASK].")
    labels = _write_table(Path(sys.argv[1]), table := Path("intents.csv"))
    run = _interrupted_run(table)
    stopped = json.loads((run / "run.json").read_bytes())
    trained = clozelab.resume(run)
    shipped = clozelab.export(run, out="shipped").file.parent
    clozelab.load("gpt2")
    found = {
        "filled": filled.masks[0].predictions[0].token,
        "endings": [stopped["status"], trained.ending],
        "steps": [stopped["steps"], trained.steps],
        "labels": [labels, len(json.loads((shipped / "labels.json").read_bytes()))],
        "scores": dict(trained.validation[0].metrics),
        "example": subprocess.check_output([sys.executable, shipped / "example.py"], text=True),
    }
    print(json.dumps(found | _look(run, Path(sys.argv[2]))))


if __name__ == "__main__":
    main()
