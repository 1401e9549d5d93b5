"""Opens the window, or runs a command."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from core.jobs.errors import ClozelabError, expected_message
from core.jobs.tuning import tune_torch
from core.nn.onnx_runtime import shared_threads
from core.remote.asking import ASKPASS_VARIABLE, pass_question_on
from core.storage.crash_log import log_crash, log_path
from core.storage.hub import make_downloads_interruptible

_ERROR_ICON = 0x10


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # Clozelab is the whole program
        arguments = sys.argv[1:]
        shared_threads.set()
        atexit.register(gc.freeze)  # or Python would scan all of torch's objects again, only to exit
    # The Hub client's own warnings and bars would repeat our messages. It reads these when it is imported.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_DISABLE_SYMLINKS_WARNING", "1")  # on Windows, it asks for Developer Mode
    tune_torch()
    make_downloads_interruptible()
    if arguments and arguments[0] in ("--serve", "--work", "--rank"):
        return _serve(*arguments)
    if ASKPASS_VARIABLE in os.environ:
        return pass_question_on(" ".join(arguments))
    if arguments:
        from app.commands.parser import run_command

        return run_command(arguments)
    try:
        return _open_window()
    except Exception as error:  # a program that was started from an icon has nowhere to print it
        details = log_crash(error)
        message = expected_message(error)
        print(message or details, file=sys.stderr)
        if sys.platform == "win32":  # Qt may be what failed
            message = message or f"Clozelab could not start ({type(error).__name__}: {error})."
            shown = f"{message}\n\nThe details are in {log_path()}"
            ctypes.windll.user32.MessageBoxW(None, shown, "Clozelab", _ERROR_ICON)
        return 2


def _serve(role: str, folder: str = "") -> int:
    """On a host: the server that ssh starts, a run's own process, or one of those that torchrun starts."""
    if role == "--serve":
        from core.remote.server import serve

        return serve()
    from core.remote.working import work, work_as_rank

    return (work if role == "--work" else work_as_rank)(Path(folder))


def _open_window() -> int:
    from app.shell.preflight import qt_problem

    if problem := qt_problem():
        raise ClozelabError(problem)
    if sys.platform == "win32":
        import torch  # noqa: F401 - its libraries are reported not to load after Qt's
    from app.shell.application import run_window

    return run_window()
