"""Calibration: of the answers given at 80% confidence, four in five should be right."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST_TO_CALIBRATE = 100  # examples
_BINS = 10


def fit_temperature(scores: NDArray[np.floating], targets: Sequence[int]) -> float:
    """The number to divide the scores by, for the lowest cross-entropy (Guo et al. 2017).

    One imagined mistake is added, or a validation set with none would make every answer certain.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    doubt = 1 / (len(targets) + 2)

    def loss(log_temperature: float) -> float:
        rows = log_softmax(scores / np.exp(log_temperature), axis=1)
        return float(-(1 - doubt) * rows[range(len(rows)), targets].mean() - doubt * rows.mean())

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 3), method="bounded").x))


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, in ten bins."""
    bins = np.minimum((np.array(confidences) * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, np.array(confidences) - np.array(right))).sum() / len(bins))


class Handoff(NamedTuple):
    """Texts below the confidence go to a person, and the model answers the rest."""

    share: float  # that goes to a person
    confidence: float
    accuracy: float  # on the rest


def handoff_curve(confidences: Sequence[float], right: Sequence[bool]) -> list[Handoff]:
    """The accuracy-rejection curve, in steps of about 2%. Texts of equal confidence stay together."""
    order = np.argsort(confidences, kind="stable")
    sure, hits = np.array(confidences)[order], np.array(right)[order]
    starts = np.unique(np.searchsorted(sure, sure[np.arange(50) * len(sure) // 50]))
    return [Handoff(int(at) / len(sure), float(sure[at]), float(hits[at:].mean())) for at in starts]
