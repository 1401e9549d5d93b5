"""How torch's threads wait, and how it takes memory. This has effect only before torch is imported."""

import os
import sys

# A thread that spins for long keeps its core from the window, or from the thread that it waits for.
# One that sleeps at once is slow to wake between the small products of decoding.
_WAITING = {"GOMP_SPINCOUNT": "2000", "KMP_BLOCKTIME": "1"}
if sys.platform == "linux":  # or GNU OpenMP hardly spins at all, once two lanes have had threads of their own
    _WAITING["OMP_WAIT_POLICY"] = "ACTIVE"


def tune_torch() -> None:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # on Linux, huge pages for large tensors
    if "OMP_WAIT_POLICY" not in os.environ:
        for name, value in _WAITING.items():
            os.environ.setdefault(name, value)
