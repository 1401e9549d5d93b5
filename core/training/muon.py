"""Muon: momentum whose update of a matrix is made orthogonal, so that weak directions are not drowned.

torch has one too, but it works in bfloat16, which most processors are very slow at.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from core.training.adamw import States

_MOMENTUM = 0.9
_ITERATIONS = 4
_A, _B, _C = 3.4445, -4.775, 2.0315  # from Jordan et al., 2024


def orthogonalised(matrices: Tensor) -> Tensor:
    """[count, rows, columns] with rows ≤ columns. Newton–Schulz brings each singular value near to 1."""
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x


@dataclass(frozen=True)
class Muon:
    matrices: Sequence[Tensor]
    factor: float  # an update has singular values of about this many times the learning rate

    @torch.no_grad()
    def step(self, rate: float, states: States) -> None:
        by_shape = defaultdict[torch.Size, list[tuple[Tensor, Tensor]]](list)
        for weight in self.matrices:
            if weight.grad is None:
                continue
            average = states.setdefault(weight, {}).setdefault("exp_avg", torch.zeros_like(weight))
            ahead = weight.grad.lerp(average.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            wide = (weight.mT, ahead.mT) if weight.shape[0] > weight.shape[1] else (weight, ahead)
            by_shape[wide[0].shape].append(wide)
        for pairs in by_shape.values():
            updates = orthogonalised(torch.stack([ahead for _, ahead in pairs]))
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.sub_(update, alpha=rate * self.factor)
