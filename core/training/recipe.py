"""The settings of a training run, and defaults that suit a model's size."""

import math
from dataclasses import dataclass

from core.jobs.errors import MAX_SEED, ClozelabError, check_range
from core.models.config import ModelConfig

_SMALL_WIDTH = 256
_VALIDATIONS = 20


@dataclass(frozen=True)
class Recipe:
    """What the user asked for. What is None is chosen to suit the model and the data."""

    epochs: float | None = None
    max_steps: int | None = None
    batch_size: int = 16
    learning_rate: float | None = None
    max_length: int = 256
    save_every: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in (("The number of epochs", self.epochs), ("The learning rate", self.learning_rate)):
            if value is not None and not 0 < value < math.inf:
                raise ClozelabError(f"{name} must be a number above 0, not {value}.")
        check_range("The number of epochs", self.epochs or 1, 0, 10**6)
        for name, count in (("max-steps", self.max_steps), ("save-every", self.save_every)):
            if count is not None:
                check_range(name, count, 1, 10**9)
        check_range("batch-size", self.batch_size, 1, 65_536)
        check_range("max-length", self.max_length, 8, 100_000)
        check_range("The seed", self.seed, 0, MAX_SEED)


@dataclass(frozen=True)
class Plan:
    """A recipe with everything decided. A run records it."""

    steps: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float
    warmup_steps: int
    max_length: int
    validate_every: int
    save_every: int | None
    seed: int
    weight_decay: float = 0.01
    clip_norm: float = 1.0

    def learning_rate_at(self, step: int) -> float:
        """For steps from 1: a linear rise to the peak, and then a linear fall towards zero."""
        if step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        return self.learning_rate * (self.steps - step + 1) / (self.steps - self.warmup_steps)


def make_plan(recipe: Recipe, config: ModelConfig, examples: int, validation_examples: int) -> Plan:
    per_epoch = math.ceil(examples / recipe.batch_size)
    if recipe.epochs is None and recipe.max_steps is not None:
        steps = recipe.max_steps
    else:
        steps = math.ceil((recipe.epochs or _default_epochs(config, per_epoch)) * per_epoch)
        steps = min(steps, recipe.max_steps or steps)
    # Often enough to draw a curve, yet for less time than the training in between takes.
    interval = max(steps // _VALIDATIONS, math.ceil(validation_examples / recipe.batch_size), 1)
    return Plan(
        steps=steps,
        steps_per_epoch=per_epoch,
        batch_size=recipe.batch_size,
        learning_rate=recipe.learning_rate or _default_learning_rate(config),
        warmup_steps=steps // 10,
        max_length=min(recipe.max_length, config.max_tokens),
        validate_every=min(interval, per_epoch),
        save_every=recipe.save_every,
        seed=recipe.seed,
    )


def _default_epochs(config: ModelConfig, steps_per_epoch: int) -> int:
    # A small model needs a few hundred steps, however little data there is.
    return max(3, min(20, math.ceil(200 / steps_per_epoch))) if config.width <= _SMALL_WIDTH else 3


def _default_learning_rate(config: ModelConfig) -> float:
    if config.width <= _SMALL_WIDTH:
        return 3e-4
    if config.width <= 512:
        return 1e-4
    return 5e-5 if config.blocks <= 6 else 3e-5 if config.blocks <= 12 else 2e-5
