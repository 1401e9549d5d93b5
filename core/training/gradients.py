"""The gradient of one batch, however it is divided: for memory, or among processes."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from core.tasks.task import Item, Trainable
from core.training import distributed


class _Losses(nn.Module):
    def __init__(self, task: Trainable[Any, Any]) -> None:
        super().__init__()
        self.model, self._task = task.model, task

    def forward(self, batch: Sequence[Item]) -> dict[str, Tensor]:
        return self._task.losses(batch)


class Gradients:
    def __init__(self, task: Trainable[Any, Any], *, bfloat16: bool) -> None:
        self._task, self._bfloat16 = task, bfloat16
        self._losses: nn.Module = _Losses(task)
        # A few rows are then added to a tied head's gradient, and not a second table of the whole vocabulary.
        self._tokens = task.model.body.tokens
        self._tokens.sparse = task.model.device.type == "cpu" and distributed.size() == 1

    def sync_processes(self) -> None:
        """A barrier for all the processes."""
        if distributed.size() > 1:
            self._losses = DistributedDataParallel(
                self._losses, broadcast_buffers=False, find_unused_parameters=True
            )

    def add(self, batch: Sequence[Item], at_once: int) -> dict[str, Tensor]:
        """Returns this process's shares of the terms of the whole batch's loss."""
        task, members, losses = self._task, distributed.size(), self._losses
        own = batch[distributed.rank() :: members]
        parts = [own[start : start + at_once] for start in range(0, len(own), at_once)]
        terms = dict[str, Tensor]()
        # A process that has no examples still takes part in adding up the gradients.
        for number, part in enumerate(parts or [batch[:1]], 1):
            waits = isinstance(losses, DistributedDataParallel) and number < len(parts)
            with torch.enable_grad(), losses.no_sync() if waits else nullcontext():  # type: ignore[operator]
                with (
                    torch.autocast(task.model.device.type, torch.bfloat16)
                    if self._bfloat16
                    else nullcontext()
                ):
                    means: dict[str, Tensor] = losses(part)
                shares = {
                    name: mean
                    * (bool(parts) * task.weight_of(name, part) / (task.weight_of(name, batch) or 1))
                    for name, mean in means.items()
                }
                # The processes' gradients are averaged, where they should be added.
                total = members * torch.stack(list(shares.values())).sum()
                # With one device, handing the work to autograd's own thread only adds waiting.
                with torch.autograd.set_multithreading_enabled(members > 1):
                    total.backward()
            terms |= {name: share.detach() + terms.get(name, 0) for name, share in shares.items()}
        if (table := self._tokens.weight).grad is not None and table.grad.is_sparse:
            table.grad = self._table_gradient.zero_().add_(table.grad)
        return terms

    @cached_property
    def _table_gradient(self) -> Tensor:
        """Asking the system for so much memory anew would take a tenth of each step."""
        return torch.empty_like(self._tokens.weight)


def total_norm(gradients: Sequence[Tensor]) -> Tensor:
    if not gradients[0].is_cpu:
        return torch.nn.utils.get_total_norm(gradients)
    # A dot product uses every core, and torch's norm only one.
    return torch.stack([flat @ flat for flat in map(torch.flatten, gradients)]).sum().sqrt()
