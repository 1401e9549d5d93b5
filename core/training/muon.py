"""Muon: momentum whose update of a matrix is made orthogonal, so that weak directions are not drowned.

torch has one too, but it works in bfloat16, which most processors are very slow at.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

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


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], scale: float) -> None:
        """An update has singular values of about the learning rate × `scale`."""
        super().__init__(list(matrices), {"lr": 0.0})
        self._scale = scale

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict[torch.Size, list[tuple[Tensor, Tensor]]](list)
        for weight in (each for each in group["params"] if each.grad is not None):
            average = self.state[weight].setdefault("exp_avg", torch.zeros_like(weight))
            ahead = weight.grad.lerp(average.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            wide = (weight.mT, ahead.mT) if weight.shape[0] > weight.shape[1] else (weight, ahead)
            by_shape[wide[0].shape].append(wide)
        for pairs in by_shape.values():
            updates = orthogonalised(torch.stack([ahead for _, ahead in pairs]))
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.sub_(update, alpha=group["lr"] * self._scale)
