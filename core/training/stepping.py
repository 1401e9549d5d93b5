"""One optimiser step. Its data, its masks and its dropout depend only on the seed and the step's number."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.optim import Optimizer

from core.jobs.errors import ClozelabError
from core.models.checkpoints import save_tensors
from core.models.layers import Linear
from core.tasks.task import Item, Trainable
from core.training.muon import Muon
from core.training.recipe import Plan

_ORDER, _DROPOUT, _MASKS = 0, 1, 2  # separate streams of one seed
_STATE = "state.safetensors"
_FEW_OUTPUTS = 4  # a matrix of so few is no work for Muon


class Step(NamedTuple):
    loss: float
    gradient_norm: float  # before clipping
    parts: dict[str, float]
    examples: int
    tokens: int


class Epochs:
    """The batch of each step, from 1. Each epoch has an order of its own."""

    def __init__(self, items: Sequence[Item], plan: Plan) -> None:
        self._items, self._plan = items, plan
        self._epoch, self._order = -1, np.arange(0)

    def __call__(self, step: int) -> list[Item]:
        recipe = self._plan.recipe
        epoch, index = divmod(step - 1, self._plan.steps_per_epoch)
        if epoch != self._epoch:
            generator = np.random.default_rng([recipe.seed, _ORDER, epoch])
            self._epoch, self._order = epoch, generator.permutation(len(self._items))
        size = recipe.batch_size * recipe.accumulation
        return [self._items[each] for each in self._order[index * size : (index + 1) * size]]


class Stepper:
    def __init__(self, task: Trainable[Any], batches: Callable[[int], list[Item]], plan: Plan) -> None:
        self._model, self._task, self._batches, self._plan = task.model, task, batches, plan
        self._parameters = {name: each for name, each in task.model.named_parameters() if each.requires_grad}
        layers = (each for each in task.model.modules() if isinstance(each, Linear) and plan.muon)
        matrices = {layer.weight: None for layer in layers if min(layer.weight.shape) > _FEW_OUTPUTS}
        others = [each for each in self._parameters.values() if each not in matrices]
        # Biases and norms are not decayed.
        groups: list[dict[str, Any]] = [
            {
                "params": [each for each in others if (each.ndim > 1) == decayed],
                "weight_decay": decay,
            }
            for decayed, decay in ((True, plan.recipe.weight_decay), (False, 0.0))
        ]
        fused, betas = task.model.device.type in ("cpu", "cuda"), (0.9, 0.98 if plan.muon else 0.999)
        self._optimisers: list[Optimizer] = [torch.optim.AdamW(groups, betas=betas, fused=fused)]
        self._optimisers += [Muon(matrices, plan.muon)] if matrices else []
        self._states = {
            each: optimiser.state
            for optimiser in self._optimisers
            for group in optimiser.param_groups
            for each in group["params"]
        }

    def take(self, step: int, rate: float) -> Step:
        """If the loss or the gradient is not finite, no weight moves."""
        recipe, task = self._plan.recipe, self._task
        _seed_dropout(
            self._model.device, int(np.random.default_rng([recipe.seed, _DROPOUT, step]).integers(2**62))
        )
        epoch = (step - 1) // self._plan.steps_per_epoch
        batch = task.draw(self._batches(step), np.random.default_rng([recipe.seed, _MASKS, step]), epoch)
        total, terms = task.weight(batch), dict[str, Tensor]()
        self._model.train()
        for start in range(0, len(batch), recipe.batch_size):
            part = batch[start : start + recipe.batch_size]
            with torch.enable_grad():
                # Weighted so that the parts add up to the loss of one large batch
                shares = {
                    name: each * (task.weight(part) / total) for name, each in task.losses(part).items()
                }
                torch.stack(list(shares.values())).sum().backward()
            terms |= {name: share.detach() + terms.get(name, 0) for name, share in shares.items()}
        loss = torch.stack(list(terms.values())).sum()
        norm = torch.nn.utils.clip_grad_norm_(self._parameters.values(), recipe.clip_norm or torch.inf)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            if (loss + norm).isfinite():
                optimiser.step()
            optimiser.zero_grad()
        self._model.eval()
        parts = {f"{name}_loss": term.item() for name, term in terms.items()} if len(terms) > 1 else {}
        return Step(loss.item(), norm.item(), parts, len(batch), sum(map(len, batch)))

    def save(self, folder: Path) -> None:
        """The weights that are trained, and the optimisers' averages for them."""
        tensors = {
            f"{name}:{part}": value.detach().cpu().contiguous()
            for name, parameter in self._parameters.items()
            for part, value in ({"value": parameter} | self._states[parameter].get(parameter, {})).items()
        }
        save_tensors(tensors, folder / _STATE)

    @torch.no_grad()
    def load(self, folder: Path) -> None:
        try:
            tensors = load_file(folder / _STATE)
            for name, parameter in self._parameters.items():
                parameter.copy_(tensors[f"{name}:value"])
                parts = [part for part in ("step", "exp_avg", "exp_avg_sq") if f"{name}:{part}" in tensors]
                self._states[parameter][parameter] = {
                    part: tensors[f"{name}:{part}"].to(parameter.device, copy=True) for part in parts
                }
        except (SafetensorError, KeyError, RuntimeError, FileNotFoundError) as error:
            raise ClozelabError(f"{folder / _STATE} is damaged, or is not this model's ({error}).") from error


def _seed_dropout(device: torch.device, seed: int) -> None:
    # Dropout takes no generator. torch.manual_seed would also wake every other kind of device.
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)
