"""One optimiser step. Its data and its dropout depend only on the seed and the step's number."""

from collections.abc import Sequence
from typing import Any, Generic

import numpy as np
import torch

from core.models.model import Model
from core.tasks.task import Item, Task
from core.training.recipe import Plan

_ORDER, _DROPOUT = 0, 1  # separate streams of one seed


class Stepper(Generic[Item]):
    def __init__(self, model: Model, task: Task[Item, Any], items: Sequence[Item], plan: Plan) -> None:
        self._model, self._task, self._items, self._plan = model, task, items, plan
        self._epoch, self._order = -1, np.arange(0)
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        # Biases and norms are not decayed.
        groups: list[dict[str, Any]] = [
            {
                "params": [each for each in self._parameters if each.ndim > 1],
                "weight_decay": plan.weight_decay,
            },
            {"params": [each for each in self._parameters if each.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimiser = torch.optim.AdamW(groups, fused=model.device.type in ("cpu", "cuda"))

    def batch(self, step: int) -> list[Item]:
        epoch, index = divmod(step - 1, self._plan.steps_per_epoch)
        if epoch != self._epoch:
            generator = np.random.default_rng([self._plan.seed, _ORDER, epoch])
            self._epoch, self._order = epoch, generator.permutation(len(self._items))
        size = self._plan.batch_size
        return [self._items[each] for each in self._order[index * size : (index + 1) * size]]

    def take(self, step: int) -> tuple[float, float]:
        """The loss, and the gradient's norm before clipping. If either is not finite, no weight moves."""
        _seed_dropout(
            self._model.device, int(np.random.default_rng([self._plan.seed, _DROPOUT, step]).integers(2**62))
        )
        self._model.train()
        with torch.enable_grad():
            loss = self._task.loss(self._model, self.batch(step))
            loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, self._plan.clip_norm)
        if (loss + norm).isfinite():
            for group in self._optimiser.param_groups:
                group["lr"] = self._plan.learning_rate_at(step)
            self._optimiser.step()
        self._optimiser.zero_grad()
        self._model.eval()
        return loss.item(), norm.item()


def _seed_dropout(device: torch.device, seed: int) -> None:
    # Dropout takes no generator. torch.manual_seed would also wake every other kind of device.
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)
