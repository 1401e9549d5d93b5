"""When garbage is collected, and when freed memory goes back to the system."""

import ctypes
import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 200_000  # between two collections


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Importing torch and reading a file make many objects that last, and Python would scan them repeatedly.

    The setting is the whole process's, so only the main thread changes it, and puts it back.
    """
    usual = gc.get_threshold()
    if changes := threading.current_thread() is threading.main_thread() and 0 < usual[0] < _NEW_OBJECTS:
        gc.set_threshold(_NEW_OBJECTS, *usual[1:])
    try:
        yield
    finally:
        if changes:
            gc.set_threshold(*usual)


def release_freed_memory() -> None:
    """The GNU C library would keep it, apart for each thread, so a process only ever seems to grow."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(ctypes.c_size_t(0))
