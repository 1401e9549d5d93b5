"""Several tasks on one body, each with a head of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, cast

import numpy as np
from torch import Tensor, nn

from core.data.examples import Example
from core.jobs.events import Steps
from core.tasks.spec import task_folder
from core.tasks.task import AnyTask, Item, Scores, Trainable


@dataclass(frozen=True, slots=True)
class TaskItem(Item):
    task: int = 0


def for_task(task: int, items: Sequence[Item]) -> list[Item]:
    return [
        TaskItem(each.example, each.ids, each.segments, each.targets, each.places, task) for each in items
    ]


def _task_of(item: Item) -> int:
    return cast("TaskItem", item).task


class Mixed(Trainable[Any, Any]):
    """A training batch has one task's items, so the other heads get no gradient and do not move."""

    def __init__(self, tasks: Sequence[AnyTask], validation: Sequence[Sequence[Example]]) -> None:
        """The first task's body serves them all. `validation` has each task's examples."""
        first, *others = (task.model for task in tasks)
        for model in others:
            model.body = first.body
        first.add_module("others", nn.ModuleList(others))  # so that their heads are trained and resumed
        super().__init__(first)
        self.tasks, self._validation = tasks, validation

    def draw(self, batch: Sequence[Item], generator: np.random.Generator, epoch: int = 0) -> Sequence[Item]:
        task = _task_of(batch[0])
        return for_task(task, self.tasks[task].draw(batch, generator, epoch))

    def weight(self, batch: Sequence[Item]) -> float:
        return self.tasks[_task_of(batch[0])].weight(batch)

    def losses(self, batch: Sequence[Item]) -> dict[str, Tensor]:
        return self.tasks[_task_of(batch[0])].losses(batch)

    def predict(self, batch: Sequence[Item]) -> list[Any]:
        by_task = {
            task: iter(self.tasks[task].predict([item for item in batch if _task_of(item) == task]))
            for task in set(map(_task_of, batch))
        }
        return [next(by_task[_task_of(item)]) for item in batch]

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[Any]
    ) -> Steps[Scores]:
        """The mean of each task's main metric picks the checkpoint."""
        losses, metrics = [], {}
        for number, task in enumerate(self.tasks):
            own = [index for index, item in enumerate(items) if _task_of(item) == number]
            scores = yield from task.judge(
                self._validation[number], [items[at] for at in own], [predictions[at] for at in own]
            )
            name, value = next(iter(scores.metrics.items()))
            metrics[f"task_{number + 1}_{name}"] = value
            losses.append(scores.loss)
        return Scores(fmean(losses), {"mean_score": fmean(metrics.values())} | metrics)

    def save(self, folder: Path) -> None:
        """Each task is a whole model, so that it opens anywhere."""
        for number, task in enumerate(self.tasks):
            task_folder(folder, number).mkdir(exist_ok=True)
            task.save(task_folder(folder, number))
