"""Gives freed memory back to the system."""

import ctypes
import sys


def release_freed_memory() -> None:
    """The GNU C library would keep it, apart for each thread, so a process only ever seems to grow."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(ctypes.c_size_t(0))
