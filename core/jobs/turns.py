"""Apple's GPU crashes when two threads use it at once, so on a Mac jobs take turns, a step at a time."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext

TAKES_TURNS = sys.platform == "darwin"
_turn = threading.RLock()


def turn() -> AbstractContextManager[object]:
    """Hold it while a job that may use the device runs to its next yield."""
    return _turn if TAKES_TURNS else nullcontext()
