"""Ending a process with no chance to tidy up, on any system."""

import signal
import sys

import psutil

KILLED = signal.SIGTERM if sys.platform == "win32" else -signal.SIGKILL  # its exit status


def die():
    psutil.Process().kill()
