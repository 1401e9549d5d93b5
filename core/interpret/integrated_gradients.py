"""Integrated gradients: each input's share of a score's change along the straight path from a baseline.

In the limit the shares add up to the change. The score is known at every point tried, so the error of
each stretch of the path is known too, and the work goes where the error is. Nothing is rescaled to fit.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

_TOLERANCE = 0.01  # of the change, or in nats if the change is under 1
_MOST_EVALUATIONS = 400
_FIRST_STRETCHES = 4
_BATCH_TOKENS = 256


@dataclass(frozen=True)
class Attribution:
    shares: Tensor  # [length]
    evaluations: int
    settled: bool  # within the tolerance


def integrate(
    score: Callable[[Tensor], Tensor], baseline: Tensor, actual: Tensor
) -> Iterator[Attribution | None]:
    """Yields the attributions after each refinement, and None between them as a chance to cancel.

    `score` maps [batch, length, width] to [batch]. `baseline` and `actual` are [length, width].
    """
    scores: dict[float, float] = {}
    slopes: dict[float, Tensor] = {}
    edges = [index / _FIRST_STRETCHES for index in range(_FIRST_STRETCHES + 1)]
    batch = max(1, _BATCH_TOKENS // len(actual))
    while True:
        stretches = list(pairwise(edges))
        wanted = sorted({*edges, *((low + high) / 2 for low, high in stretches)} - scores.keys())
        for start in range(0, len(wanted), batch):
            points = wanted[start : start + batch]
            values, gradients = _evaluate(score, baseline, actual, points)
            scores.update(zip(points, values, strict=True))
            slopes.update(zip(points, gradients, strict=True))
            yield None
        # Simpson's rule
        areas = [
            (slopes[low] + 4 * slopes[(low + high) / 2] + slopes[high]) * (high - low) / 6
            for low, high in stretches
        ]
        errors = [
            abs(float(area.sum()) - (scores[high] - scores[low]))
            for area, (low, high) in zip(areas, stretches, strict=True)
        ]
        allowed = _TOLERANCE * max(1.0, abs(scores[1.0] - scores[0.0]))
        settled = sum(errors) <= allowed
        yield Attribution(torch.stack(areas).sum(0), len(scores), settled)
        if settled or len(scores) >= _MOST_EVALUATIONS:
            return
        worst = [each for each, error in zip(stretches, errors, strict=True) if error >= max(errors) / 4]
        if not worst:  # the score is not a number
            return
        edges = sorted({*edges, *((low + high) / 2 for low, high in worst)})


def _evaluate(
    score: Callable[[Tensor], Tensor], baseline: Tensor, actual: Tensor, points: Sequence[float]
) -> tuple[list[float], Tensor]:
    """The score at each point of the path, and its slope along the path by position."""
    change = actual - baseline
    with torch.enable_grad():
        vectors = (baseline + change.new_tensor(points)[:, None, None] * change).requires_grad_()
        values = score(vectors)
        (gradients,) = torch.autograd.grad(values.sum(), vectors)
    return values.tolist(), (gradients * change).sum(-1).cpu()
