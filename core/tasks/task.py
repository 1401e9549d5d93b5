"""What the training loop needs from a task, and scoring a data set with one."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from core.jobs.events import Progress, Steps
from core.models.model import Model

Item = TypeVar("Item", bound=Sized)  # one encoded example; its length is its number of tokens
_TaskItem = TypeVar("_TaskItem", bound=Sized, contravariant=True)
Prediction = TypeVar("Prediction")

_BATCH_TOKENS = 1024


@dataclass(frozen=True)
class Scores:
    loss: float
    metrics: dict[str, float]


class Task(Protocol[_TaskItem, Prediction]):
    main_metric: str  # higher is better

    def loss(self, model: Model, batch: Sequence[_TaskItem]) -> Tensor: ...

    def predict(self, model: Model, batch: Sequence[_TaskItem]) -> list[Prediction]: ...

    def scores(self, items: Sequence[_TaskItem], predictions: Sequence[Prediction]) -> Scores: ...


def predict_all(
    model: Model, task: Task[Item, Prediction], items: Sequence[Item], label: str
) -> Steps[list[Prediction]]:
    """Predictions in the order of `items`. Items of like length share a batch, to spare padding."""
    order = sorted(range(len(items)), key=lambda index: -len(items[index]))
    predictions: dict[int, Prediction] = {}
    while len(predictions) < len(items):
        done = len(predictions)
        yield Progress(label, done, len(items))
        indices = order[done : done + max(1, _BATCH_TOKENS // len(items[order[done]]))]
        with torch.inference_mode():
            predictions |= zip(indices, task.predict(model, [items[index] for index in indices]), strict=True)
    return [predictions[index] for index in range(len(items))]


def score_all(model: Model, task: Task[Item, Any], items: Sequence[Item], label: str) -> Steps[Scores]:
    return task.scores(items, (yield from predict_all(model, task, items, label)))
