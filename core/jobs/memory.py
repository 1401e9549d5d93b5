"""Gives freed memory back to the system."""

import ctypes
import sys

from core.jobs.tuning import owns_process

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_LARGEST_ON_HEAP = 32 << 20  # bytes; left alone, the threshold rises to this as tensors are freed
_WORTH_TRIMMING = 128 << 10  # bytes; freeing a small block trims nothing


def release_freed_memory() -> None:
    """The GNU C library would keep it, apart for each thread, so a process only ever seems to grow."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(ctypes.c_size_t(0))
        if owns_process():
            _trim_own_heap(libc)


def _trim_own_heap(libc: ctypes.CDLL) -> None:
    """`malloc_trim` leaves up to 64 MB at the end of a worker thread's heap. Only `free` there returns it."""
    libc.malloc.restype = ctypes.c_void_p
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_ON_HEAP)  # once one threshold is set, neither rises by itself
    libc.mallopt(_M_TRIM_THRESHOLD, 0)
    libc.free(ctypes.c_void_p(libc.malloc(ctypes.c_size_t(_WORTH_TRIMMING))))
    libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_ON_HEAP)
