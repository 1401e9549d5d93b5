"""Begins a run on the host of the settings, and is killed at its first step."""

import os
import signal
import sys
from pathlib import Path

from app.engine.engine import Engine
from app.shell.application import create_application
from app.shell.window import MainWindow
from core.remote.asking import Asking
from core.training.events import StepDone
from tests.support.remote_runs import small_run

application, window = create_application(), MainWindow(Engine())
Asking.ask = None
trainer = window.open_page("Fine-tune").trainer
trainer.job.received.connect(
    lambda event: isinstance(event, StepDone) and os.kill(os.getpid(), signal.SIGKILL)
)
trainer.job.ended.connect(application.quit)
trainer.submit(small_run(sys.argv[1], Path(sys.argv[2])))
application.exec()
