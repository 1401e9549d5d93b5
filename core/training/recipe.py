"""The settings of a training run, and defaults that suit the model and the data."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, TypeAlias

from core.jobs.errors import ClozelabError
from core.jobs.mentions import flag
from core.jobs.options import HasOptions, Option, Seed
from core.models.config import ModelConfig
from core.tasks.spec import TaskSpec

FREEZES = ("none", "embeddings", "lower", "body")
SCHEDULES = ("linear", "cosine", "constant")
_SMALL_WIDTH = 256
FEW_LABELS = 8  # the usual recipes are for so many or fewer
_MOST_EPOCHS, _LONGEST = 20, 512
_HEAD_RATE = 3e-3  # for a head's last layer, where it has far to go


_EPOCHS = "Passes over the data. Automatic is 3, or more for many labels, or a small model on little data."
_RATE = "The peak step size, such as 5e-5. Automatic suits the model and the data."
MaxSteps: TypeAlias = Annotated[int | None, Option("End after this many steps.", 1, unset="no limit")]
Accumulation: TypeAlias = Annotated[
    int, Option("Batches in each step: a larger batch without the memory.", 1, 4096)
]
LearningRate: TypeAlias = Annotated[float | None, Option(_RATE, unset="automatic")]


@dataclass(frozen=True)
class Recipe(HasOptions):
    """What the user asked for. What is None is chosen to suit the task, the model and the data."""

    epochs: Annotated[float | None, Option(_EPOCHS, 0, 10**6, unset="automatic")] = None
    max_steps: MaxSteps = None
    batch_size: Annotated[int, Option("Examples that are read at once.", 1, 65_536)] = 16
    accumulation: Accumulation = 1
    learning_rate: LearningRate = None
    schedule: Annotated[
        str, Option("How the learning rate falls after the warm-up.", caption="Decay", choices=SCHEDULES)
    ] = "linear"
    warmup: Annotated[float, Option("The share of the steps in which the rate rises.", 0, 0.9, "Warm-up")] = (
        0.1
    )
    weight_decay: Annotated[float, Option("Each step shrinks weights by rate × this.", 0, 10)] = 0.01
    clip_norm: Annotated[
        float, Option("A longer gradient is scaled to this norm. 0 is off.", 0, 10**6, "Clipping")
    ] = 1.0
    max_length: Annotated[
        int | None,
        Option("Longer texts are cut, or divided into windows.", 8, 100_000, "Max tokens", unset="automatic"),
    ] = None
    stride: Annotated[
        int | None, Option("For qa, the tokens that two windows share.", 0, 100_000, unset="automatic")
    ] = None
    prefix: Annotated[
        str, Option("For seq2seq, put before each input, such as “summarize:”.", unset="none")
    ] = ""
    freeze: Annotated[str, Option("The part that is not trained.", choices=FREEZES)] = "none"
    freeze_layers: Annotated[
        int | None,
        Option("How many of the lowest layers are frozen.", 1, 1000, "Frozen layers", unset="half"),
    ] = None
    lora_rank: Annotated[
        int, Option("Train adapters of this width, and not the body: W x + 2 B A x.", 0, 1024, "LoRA rank")
    ] = 0
    random_start: Annotated[
        bool, Option("Use only the model's shape and tokenizer.", caption="Begin with random weights")
    ] = False
    new_head: Annotated[bool, Option("Start the whole head afresh, even if the model has one.")] = False
    random_head: Annotated[
        bool,
        Option(
            "Start a new head from random weights, as BERT's paper does, and never from a linear probe.",
            caption="Begin with a random head",
        ),
    ] = False
    class_weights: Annotated[
        bool,
        Option("Each class weighs examples ÷ (classes × its examples).", caption="Weigh rare classes more"),
    ] = False
    patience: Annotated[
        int,
        Option("End after this many validations without a new best.", 0, 10**6, "Stop early", unset="never"),
    ] = 0
    validations: Annotated[int | None, Option("Validate at most so many times.", 1, 10**6)] = None
    save_every: Annotated[
        int | None, Option("Steps between saves of the state to resume from.", 1, unset="minute")
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        for name, value in (("The number of epochs", self.epochs), ("The learning rate", self.learning_rate)):
            if value is not None and not 0 < value < math.inf:
                raise ClozelabError(f"{name} must be a number above 0, not {value}.")
        super().__post_init__()
        if self.lora_rank and self.freeze != "none":
            raise ClozelabError(
                "LoRA already freezes the whole body. Choose either LoRA or a part to freeze."
            )
        if self.freeze_layers is not None and self.freeze != "lower":
            raise ClozelabError(
                f"{flag('freeze_layers')} works only with {flag('freeze', 'lower')}. Remove it, or "
                f"change {flag('freeze')}."
            )


@dataclass(frozen=True)
class Plan:
    """What follows from a recipe, once the model and the data are known."""

    recipe: Recipe
    steps: int
    steps_per_epoch: int
    learning_rate: float
    warmup_steps: int
    validate_every: int
    seconds: float | None = None  # a limit on the time, besides that on the steps
    marks: tuple[float, ...] = ()  # shares of the run at which to validate, in place of `validate_every`
    snapshot_bytes: int = 0  # for the model as it was at each mark
    head_factor: float = 1.0  # on the learning rate, for the head's last layer
    muon: float = 0.0  # if not 0, Muon trains the layers' matrices, at this many times the learning rate

    bfloat16: bool = False
    keeps_first: bool = False  # the model before any step may be the best
    keeps_last: bool = False  # validation only draws curves, so it stays a fair test

    def share(self, step: int, seconds: float) -> float:
        """How much of the run is done."""
        return min(1.0, max(step / self.steps, seconds / self.seconds if self.seconds else 0.0))

    def learning_rate_at(self, step: int, seconds: float = 0.0) -> float:
        """For steps from 1: a linear rise to the peak, and then the schedule's fall towards zero."""
        if self.seconds:
            done, warmup = self.share(step - 1, seconds), self.recipe.warmup
            if done < warmup:
                return self.learning_rate * max(0.01, done / warmup)
            left = (1 - done) / (1 - warmup)
        elif step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        else:
            left = (self.steps - step + 1) / (self.steps - self.warmup_steps)
        shares = {"linear": left, "cosine": (1 - math.cos(math.pi * left)) / 2, "constant": 1.0}
        return self.learning_rate * shares[self.recipe.schedule]

    def settings(self) -> dict[str, object]:
        """As run.json shows it."""
        return asdict(self.recipe) | {
            name: getattr(self, name)
            for name in (
                "steps",
                "steps_per_epoch",
                "learning_rate",
                "warmup_steps",
                "validate_every",
                "bfloat16",
            )
        }


def max_length(recipe: Recipe, spec: TaskSpec, config: ModelConfig, lengths: Sequence[int] = ()) -> int:
    """The maximum sequence length. By default it holds 99% of these `lengths`."""
    needed = sorted(lengths)[len(lengths) * 99 // 100] if lengths and spec.long_texts == "cut" else 0
    return min(recipe.max_length or max(spec.max_length, min(needed, _LONGEST)), config.max_tokens)


def make_plan(
    recipe: Recipe, spec: TaskSpec, config: ModelConfig, items: int, validation_items: int, labels: int = 0
) -> Plan:
    """The steps and the learning rate. With many `labels`, there are more steps and a higher rate."""
    labels *= bool(spec.steps_a_label) and labels > FEW_LABELS
    size = recipe.batch_size * recipe.accumulation
    per_epoch = math.ceil(items / size)
    if recipe.epochs is None and recipe.max_steps is not None:
        steps = recipe.max_steps
    else:
        steps = math.ceil((recipe.epochs or _default_epochs(spec, config, per_epoch, labels)) * per_epoch)
        steps = min(steps, recipe.max_steps or steps)
    # Often enough to draw a curve, yet for less time than the training in between takes.
    interval = min(max(steps // 20, math.ceil(spec.validation_cost * validation_items / size), 1), per_epoch)
    if recipe.validations:
        interval = max(interval, math.ceil(steps / recipe.validations))
    warmup = int(steps * recipe.warmup + 1e-9)
    if recipe.learning_rate or not labels:
        rate = recipe.learning_rate or _default_learning_rate(recipe, spec, config)
        return Plan(recipe, steps, per_epoch, rate, warmup, interval)
    factor = min(3.0, math.sqrt(labels / FEW_LABELS))
    rate = float(f"{factor * _default_learning_rate(recipe, spec, config):.2g}")
    return Plan(recipe, steps, per_epoch, rate, warmup, interval, head_factor=head_factor(rate))


def head_factor(rate: float) -> float:
    return round(max(1.0, _HEAD_RATE / rate), 1)


def _default_epochs(spec: TaskSpec, config: ModelConfig, steps_per_epoch: int, labels: int) -> int:
    steps = spec.steps_a_label * labels
    if config.width <= _SMALL_WIDTH:  # it needs a few hundred steps, however little data there is
        steps = max(200, 4 * steps)
    return max(3, min(_MOST_EPOCHS, math.ceil(steps / steps_per_epoch)))


def _default_learning_rate(recipe: Recipe, spec: TaskSpec, config: ModelConfig) -> float:
    # Few weights can take larger steps.
    if recipe.freeze == "body" or recipe.lora_rank:
        return 2e-3 if config.width <= _SMALL_WIDTH else 1e-3 if recipe.freeze == "body" else 5e-4
    if config.width <= _SMALL_WIDTH:
        return 3e-4
    if config.width <= 512:
        return round(1e-4 * spec.rate_factor, 9)
    return round(
        spec.rate_factor
        * config.rate_factor
        * (5e-5 if config.blocks <= 6 else 3e-5 if config.blocks <= 12 else 2e-5),
        9,
    )
