"""One optimiser step. Its data, its masks and its dropout depend only on the seed and the step's number."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from core.jobs.errors import ClozelabError, is_out_of_memory
from core.models.checkpoints import save_tensors
from core.nn.fast_paths import GENERATOR_LOCK
from core.nn.layers import Linear
from core.tasks.task import Item, Trainable
from core.training import distributed
from core.training.adamw import AdamW, States
from core.training.gradients import Gradients, total_norm
from core.training.muon import Muon
from core.training.recipe import Plan

_ORDER, _DROPOUT, _MASKS = 0, 1, 2  # separate streams of one seed
QUEUES_WORK = ("cuda",)  # devices on which a call returns before its work is done
_STATE = "state.safetensors"
_LAST_LAYER = "heads.classifier.output."
# Muon evens out the directions of a matrix's update. A classifier's has too few, so AdamW trains it.
_FEW_OUTPUTS = 4


class StepResult(NamedTuple):
    loss: float
    gradient_norm: float  # before clipping
    parts: dict[str, float]
    examples: int
    tokens: int


class QueuedStep:
    """A training step that was queued on the device, and may not have finished."""

    def __init__(self, values: Tensor, terms: Sequence[str], rate: float, examples: int, tokens: int) -> None:
        """`values` are the gradient's norm, and then the terms of the loss."""
        self.values, self.rate, self._terms, self._counts = values, rate, terms, (examples, tokens)
        self._arrived: torch.cuda.Event | None = None
        if values.is_cuda:  # reading them from there would also wait for every step that is launched later
            self.values, self._arrived = values.to("cpu", non_blocking=True), torch.cuda.Event()
            self._arrived.record()

    def read(self) -> StepResult:
        if self._arrived:
            self._arrived.synchronize()
        norm, *terms = self.values.tolist()
        parts = {
            f"{name}_loss": term for name, term in zip(self._terms, terms, strict=True) if len(terms) > 1
        }
        return StepResult(sum(terms), norm, parts, *self._counts)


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
    def __init__(self, task: Trainable[Any, Any], batches: Callable[[int], list[Item]], plan: Plan) -> None:
        self._model, self._task, self._batches, self._plan = task.model, task, batches, plan
        self._gradients, self._modules = Gradients(task, bfloat16=plan.bfloat16), list(task.model.modules())
        self.at_once = math.ceil(plan.recipe.batch_size / distributed.size())  # examples in one pass
        self._parameters = {name: each for name, each in task.model.named_parameters() if each.requires_grad}
        layers = (each for each in task.model.modules() if isinstance(each, Linear) and plan.muon)
        matrices = {layer.weight: None for layer in layers if min(layer.weight.shape) > _FEW_OUTPUTS}
        others = [each for each in self._parameters.values() if each not in matrices]
        factors = {
            each: plan.head_factor if name.startswith(_LAST_LAYER) else 1.0
            for name, each in self._parameters.items()
        }
        self._optimisers: list[AdamW | Muon] = [
            AdamW(
                [each for each in others if (each.ndim > 1, factors[each]) == (decayed, factor)],
                weight_decay=plan.recipe.weight_decay * decayed,
                beta2=0.98 if plan.muon else 0.999,
                factor=factor,
            )
            for decayed in (True, False)  # biases and norms are not decayed
            for factor in {1.0, plan.head_factor}
        ]
        self._optimisers.append(Muon(list(matrices), plan.muon))
        self._states: States = {}

    @property
    def queues_work(self) -> bool:
        return self._model.device.type in QUEUES_WORK

    def sync_processes(self) -> None:
        self._gradients.sync_processes()

    def follow(self) -> None:
        """Under `torchrun`, takes each step that rank 0 names."""
        self.sync_processes()
        while (order := distributed.agree_on_step())[0]:
            self.launch(*order)

    def take(self, step: int, rate: float) -> StepResult:
        return self.launch(step, rate).read()

    def launch(self, step: int, rate: float) -> QueuedStep:
        """It never waits for the device. So after a loss that is not finite, the weights are of no use."""
        recipe, epoch = self._plan.recipe, (step - 1) // self._plan.steps_per_epoch
        batch = self._task.draw(
            self._batches(step), np.random.default_rng([recipe.seed, _MASKS, step]), epoch
        )
        self._set_training(True)
        try:
            terms = self._add_gradients(batch, step)
        finally:
            self._set_training(False)
        norm = total_norm([each.grad for each in self._parameters.values() if each.grad is not None])
        if recipe.clip_norm:
            torch.nn.utils.clip_grads_with_norm_(self._parameters.values(), recipe.clip_norm, norm)
        for optimiser in self._optimisers:
            optimiser.step(rate, self._states)
        for each in self._parameters.values():
            each.grad = None
        values = torch.cat([norm[None], distributed.added_up(torch.stack(list(terms.values())))])
        return QueuedStep(values, list(terms), rate, len(batch), sum(map(len, batch)))

    def _set_training(self, training: bool) -> None:
        # `train()` does the same through `__setattr__`, which costs a small model a millisecond a step.
        for module in self._modules:
            module.__dict__["training"] = training

    def _add_gradients(self, batch: Sequence[Item], step: int) -> dict[str, Tensor]:
        """Accumulates a step's gradients. Out of memory, it halves the batch, except under `torchrun`."""
        streams = [self._plan.recipe.seed, _DROPOUT, step, *[distributed.rank()] * bool(distributed.rank())]
        while True:
            try:
                with _seeded_dropout(self._model.device, int(np.random.default_rng(streams).integers(2**62))):
                    return self._gradients.add(batch, self.at_once)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or self.at_once == 1 or distributed.size() > 1:
                    raise
            self.at_once = math.ceil(min(self.at_once, len(batch)) / 2)
            self._model.zero_grad()

    def save(self, folder: Path) -> None:
        """The weights that are trained, and the optimisers' averages for them."""
        tensors = {
            f"{name}:{part}": value.detach().cpu().contiguous()
            for name, parameter in self._parameters.items()
            for part, value in ({"value": parameter} | self._states.get(parameter, {})).items()
        }
        save_tensors(tensors, folder / _STATE)

    @torch.no_grad()
    def load(self, folder: Path) -> None:
        try:
            tensors = load_file(folder / _STATE)
            for name, parameter in self._parameters.items():
                parameter.copy_(tensors[f"{name}:value"])
                parts = [part for part in ("step", "exp_avg", "exp_avg_sq") if f"{name}:{part}" in tensors]
                self._states[parameter] = {
                    part: tensors[f"{name}:{part}"].to(parameter.device, copy=True) for part in parts
                }
        except (SafetensorError, KeyError, RuntimeError, FileNotFoundError) as error:
            raise ClozelabError(f"{folder / _STATE} is damaged, or is not this model's ({error}).") from error


@contextmanager
def _seeded_dropout(device: torch.device, seed: int) -> Iterator[None]:
    """Dropout draws from the device's one generator. So runs take turns with it, and leave it as it was."""
    # torch.manual_seed would also wake every other kind of device.
    own: Any = torch.get_device_module(device) if device.type in ("cuda", "mps") else torch
    with GENERATOR_LOCK:
        before = own.get_rng_state()
        (torch.default_generator if own is torch else own).manual_seed(seed)
        try:
            yield
        finally:
            own.set_rng_state(before)
