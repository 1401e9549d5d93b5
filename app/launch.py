"""Opens the window, or runs a command."""

import os
import sys
from collections.abc import Sequence

from core.jobs.tuning import tune_torch
from core.storage.hub import make_downloads_interruptible


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # The Hub client's own warnings and bars would repeat our messages. It reads these when it is imported.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    tune_torch()
    make_downloads_interruptible()
    if arguments:
        from app.commands.parser import run_command

        return run_command(arguments)

    from app.shell.preflight import qt_problem

    if sys.platform == "win32":
        import torch  # noqa: F401 - its libraries are reported not to load after Qt's
    problem = qt_problem()
    if problem:
        print(problem, file=sys.stderr)
        return 2

    from app.shell.application import run_window

    return run_window()
