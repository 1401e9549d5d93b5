"""How fast this machine trains, for the estimates of a run's time."""

import math
import time

import torch

from core.nn.kernels import linear

# Fitted to runs on two cores
OPERATIONS_TO_UPDATE_A_WEIGHT = 200
_EFFICIENCY = 0.6  # of a large matrix product's speed

_fastest: dict[torch.device, float] = {}


def operations_a_second(device: torch.device) -> float:
    """This computer's FLOP/s in training, from the fastest trial so far."""
    size = 768 if device.type == "cpu" else 4096
    matrix, best = torch.ones(size, size, device=device), math.inf
    for _ in range(4):
        started = time.perf_counter()
        float(linear(matrix, matrix)[0, 0])
        best = min(best, time.perf_counter() - started)
    _fastest[device] = max(_fastest.get(device, 0.0), 2 * size**3 / best)
    return _EFFICIENCY * _fastest[device]
