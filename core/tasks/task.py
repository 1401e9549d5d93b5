"""What the training loop needs from a task, and scoring a data set with one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from torch import Tensor

from core.data.examples import Example
from core.evaluation.metrics.calibration import FEWEST_TO_CALIBRATE
from core.jobs.events import Progress, Steps
from core.models.batching import in_batches
from core.models.checkpoints import save_checkpoint
from core.models.config import PREFIX_KEY
from core.models.model import Model, Places
from core.tasks.results import Outcome
from core.tasks.spec import TaskSpec

IGNORED = -100  # a target that is in no loss


@dataclass(frozen=True, slots=True)
class Item:
    """One input to the model. A long example may make several."""

    example: int
    ids: Sequence[int]
    segments: Sequence[int] = ()
    targets: Sequence[Any] = ()
    places: Sequence[Any] = ()  # whatever leads back from positions to the example

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Options:
    max_length: int
    training: bool = False
    prefix: str = ""
    stride: int | None = None


@dataclass(frozen=True)
class Scores:
    loss: float
    metrics: dict[str, float]  # the first is the one that picks the best checkpoint
    outcomes: Sequence[Outcome] = field(repr=False, default=())


Prediction = TypeVar("Prediction")
E = TypeVar("E", bound=Example)


class Trainable(ABC, Generic[E, Prediction]):
    """All that the training loop knows of a task or an objective. An object serves one model."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def draw(self, batch: Sequence[Item], generator: np.random.Generator, epoch: int = 0) -> Sequence[Item]:
        """The batch with its random parts drawn, such as dynamic masks."""
        return batch

    def weight(self, batch: Sequence[Item]) -> float:
        """The loss's denominator: the number of examples or tokens that it averages."""
        return len(batch)

    def weight_of(self, term: str, batch: Sequence[Item]) -> float:
        """The denominator of one term of the loss."""
        return self.weight(batch)

    def tune(self, items: Sequence[Item], predictions: Sequence[Prediction]) -> None:
        """Set what validation data decides, such as a threshold. It is saved with the model."""

    def remember(self, key: str, value: object) -> None:
        config = self.model.config
        self.model.config = replace(config, stored={**config.stored, key: value})

    def forget(self, keys: Collection[str]) -> None:
        config = self.model.config
        kept = {key: value for key, value in config.stored.items() if key not in keys}
        self.model.config = replace(config, stored=kept)

    def save(self, folder: Path) -> None:
        save_checkpoint(self.model, folder)

    @abstractmethod
    def losses(self, batch: Sequence[Item]) -> dict[str, Tensor]:
        """The terms that add up to the loss, by name."""

    @abstractmethod
    def predict(self, batch: Sequence[Item]) -> list[Prediction]: ...

    @abstractmethod
    def judge(
        self, examples: Sequence[E], items: Sequence[Item], predictions: Sequence[Prediction]
    ) -> Steps[Scores]: ...


class Task(Trainable[E, Prediction]):
    """A task on examples. One may have no label; its scores then mean nothing."""

    calibrates = False  # whether its confidence is fitted to the validation data
    fewest_to_calibrate = FEWEST_TO_CALIBRATE
    class_weights: Tensor | None = None
    _weights: Sequence[float] = ()  # the same, where reading them does not wait for a GPU

    @staticmethod
    def output_labels(examples: Sequence[E]) -> tuple[str, ...]:
        """The outputs that a new head needs."""
        return ()

    def set_up(self, examples: Sequence[E], *, new_head: bool) -> dict[str, object]:
        """Prepare for training on these examples, and return what the model's config should remember."""
        return {}

    @abstractmethod
    def encode(self, examples: Sequence[E], options: Options, source: str) -> Steps[list[Item]]: ...

    @abstractmethod
    def loss(self, batch: Sequence[Item]) -> Tensor: ...

    def losses(self, batch: Sequence[Item]) -> dict[str, Tensor]:
        return {"loss": self.loss(batch)}

    def score(self, examples: Sequence[E], options: Options, source: str, label: str) -> Steps[Scores]:
        items = yield from self.encode(examples, options, source)
        scores = yield from score_all(self, examples, items, label)
        if not math.isfinite(scores.loss):
            raise self.model.damaged()
        return scores

    def answer(self, examples: Sequence[E], options: Options, source: str) -> Steps[Sequence[Outcome]]:
        """One outcome for each example, whatever its label."""
        unlabelled = [each.changed(label="") for each in examples]
        return (yield from self.score(unlabelled, options, source, "Predicting")).outcomes

    def cells(self, outcome: Outcome) -> dict[str, str | float | None]:
        """The columns that a file of predictions gains. One that is None in every row is left out."""
        confidence = None if outcome.confidence is None else round(outcome.confidence, 6)
        labels = None if outcome.labels is None else "|".join(outcome.labels)
        return {"prediction": outcome.predicted, "confidence": confidence, "labels": labels}

    def shown(self, outcome: Outcome) -> Outcome:
        """One outcome, worded for display."""
        return outcome

    def as_target(self, outcome: Outcome) -> Example | None:
        """The example with the prediction as its label, if the loss can then weigh its words."""
        return None

    def support(self, items: Sequence[Item]) -> float:
        """The log-likelihood of one example's target."""
        return -min(float(self.loss([item])) * self.weight([item]) for item in items)

    def tensor(self, values: Sequence[Any]) -> Tensor:
        return self.model.tensor(values)

    def balance(self, items: Sequence[Item]) -> None:
        """Balanced class weights: examples ÷ (classes × the class's examples)."""
        targets = [target for item in items for target in item.targets if target >= 0]
        counts = np.bincount(targets, minlength=len(self.model.config.labels))
        self._weights = (len(targets) / (np.count_nonzero(counts) * counts.clip(1))).tolist()
        self.class_weights = self.tensor(self._weights)

    def weight_of_classes(self, batch: Sequence[Item]) -> float:
        targets = [target for item in batch for target in item.targets if target >= 0]
        return len(targets) if self.class_weights is None else sum(self._weights[each] for each in targets)


def hidden_states(model: Model, batch: Sequence[Item], places: Places | None = None) -> Tensor:
    """[batch, length, width], or [places, width]."""
    return model.hidden_states(
        [item.ids for item in batch], places, segments=[item.segments for item in batch]
    )


def places_of(batch: Sequence[Item]) -> list[tuple[int, int]]:
    return [(row, place) for row, item in enumerate(batch) for place in item.places]


def score_all(
    task: Trainable[E, Prediction],
    examples: Sequence[E],
    items: Sequence[Item],
    label: str,
    *,
    tune: bool = False,
) -> Steps[Scores]:
    predictions = yield from predict_all(task, items, label)
    if tune:
        task.tune(items, predictions)
    return (yield from task.judge(examples, items, predictions))


def predict_all(task: Trainable[E, Prediction], items: Sequence[Item], label: str) -> Steps[list[Prediction]]:
    return in_batches(task.model, task.predict, items, Progress(label))


AnyTask: TypeAlias = Task[Any, Any]


def task_class(spec: TaskSpec) -> type[AnyTask]:
    found: type[AnyTask] = resolve_name(spec.implementation)
    return found


def trained_task(model: Model, spec: TaskSpec, prefix: str | None = None) -> tuple[AnyTask, Options]:
    """The task and options of a trained model. `prefix` is by default the one that it was trained with."""
    model.require(spec.title, *spec.kinds)
    model.head(spec.head)
    return task_class(spec)(model), scoring_options(spec, model, prefix)


def scoring_options(spec: TaskSpec, model: Model, prefix: str | None = None) -> Options:
    """Scoring keeps no gradients, so a text is read as far as the model can. Windows keep their size."""
    windowed = spec.long_texts in ("windows", "stream")
    length = min(spec.max_length, model.config.max_tokens) if windowed else model.config.max_tokens
    return Options(length, prefix=model.config.stored.get(PREFIX_KEY, "") if prefix is None else prefix)
