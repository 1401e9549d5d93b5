"""How torch's threads wait, and how it takes memory. This has effect only before torch is imported."""

import os
import sys

# A thread that spins for long keeps its core from the window, or from the thread that it waits for.
# One that sleeps at once is slow to wake between the small products of decoding.
_WAITING = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "1"}
if sys.platform == "linux":  # or GNU OpenMP hardly spins at all, once two lanes have had threads of their own
    _WAITING["OMP_WAIT_POLICY"] = "ACTIVE"
_MEMORY = {
    # oneDNN and torch each keep code for the last 1,024 shapes, at 0.7 MB a shape, and most batches are new.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64",
    "LRU_CACHE_CAPACITY": "64",
}


def tune_torch() -> None:
    """For the window and the commands. These are read once and last, so the library never sets them."""
    for name, value in (_MEMORY if "OMP_WAIT_POLICY" in os.environ else _MEMORY | _WAITING).items():
        os.environ.setdefault(name, value)
