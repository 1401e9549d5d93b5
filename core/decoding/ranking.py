"""Finding the largest of a vocabulary's scores. On a CPU, numpy does so several times faster than torch."""

import numpy as np
import torch
from torch import Tensor


def best(scores: Tensor) -> int:
    """Of equal ones, the first."""
    return int(scores.numpy().argmax() if scores.is_cpu else scores.argmax())


def largest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`: the values, from the largest down, and their places."""
    if not scores.is_cpu:
        return scores.topk(count)
    values = scores.numpy()
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    chosen = torch.from_numpy(places[np.argsort(-values[places], kind="stable")[:count]])
    return scores.index_select(0, chosen), chosen
