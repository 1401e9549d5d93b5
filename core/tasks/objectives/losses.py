"""Cross-entropy over a vocabulary, whose scores are the largest tensor of a step."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class _InPlace(torch.autograd.Function):
    """The scores become log-probabilities and then their own gradient. torch would make three copies."""

    @staticmethod
    def forward(context: Any, scores: Tensor, targets: Tensor) -> Tensor:
        logs = torch.log_softmax(scores.data, 1, out=scores.data)
        context.kept = logs, targets[:, None]
        return -logs.gather(1, targets[:, None]).sum()

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, None]:
        (logs, targets), context.kept = context.kept, None
        return logs.exp_().scatter_add_(1, targets, logs.new_full(targets.shape, -1)).mul_(outer), None


def summed_cross_entropy(scores: Tensor, targets: Tensor) -> Tensor:
    """The cross-entropy, summed over the rows. It may overwrite the scores."""
    if scores.is_cpu and scores.requires_grad and scores.dtype == torch.float32:
        total: Tensor = _InPlace.apply(scores, targets)  # type: ignore[no-untyped-call]
        return total
    return functional.cross_entropy(scores, targets, reduction="sum")
