"""How often two models give the same answer."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from core.evaluation.metrics.scores import correlations
from core.models.config import THRESHOLD_KEY, ModelConfig


def agreement(config: ModelConfig, first: NDArray[np.floating], second: NDArray[np.floating]) -> float:
    """From logits: the share of rows with the same class, or the same labels. For numbers, Pearson's r."""
    if config.is_multi_label:
        threshold = config.stored.get(THRESHOLD_KEY, 0.5)
        return float(
            ((special.expit(first) >= threshold) == (special.expit(second) >= threshold)).all(1).mean()
        )
    if first.shape[1] == 1:
        return correlations(first[:, 0].tolist(), second[:, 0].tolist())["pearson"]
    return float((first.argmax(1) == second.argmax(1)).mean())
