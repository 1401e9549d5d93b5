"""What a student learns: the teacher's softened probabilities, and the true labels where there are some."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.jobs.events import Steps
from core.tasks.shared.agreement import agreement
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import Item, Scores, Trainable


class Distillation(Trainable[Example, NDArray[np.float32]]):
    """An item's `example` is its row of the teacher's `logits`. The first `labelled` rows have labels too."""

    def __init__(
        self, student: WholeText[Any], logits: NDArray[np.float32], labelled: int, temperature: float
    ) -> None:
        super().__init__(student.model)
        self._student, self._logits, self._labelled = student, logits, labelled
        self._temperature = temperature

    def save(self, folder: Path) -> None:
        self._student.save(folder)

    def _wanted(self, batch: Sequence[Item]) -> Tensor:
        return torch.from_numpy(self._logits[[item.example for item in batch]]).to(self.model.device)

    def _soft_loss(self, student: Tensor, teacher: Tensor) -> Tensor:
        """The KL divergence at the temperature T, times T² so that the gradient keeps its size."""
        config, heat = self.model.config, self._temperature
        if config.is_multi_label:  # each label is a choice between yes and no
            student, teacher = (
                torch.stack([each, 0 * each], -1).flatten(0, 1) for each in (student, teacher)
            )
        elif len(config.labels) == 1:
            return functional.mse_loss(student, teacher)
        ours, theirs = ((each / heat).log_softmax(-1) for each in (student, teacher))
        return heat**2 * functional.kl_div(ours, theirs, reduction="batchmean", log_target=True)

    def losses(self, batch: Sequence[Item]) -> dict[str, Tensor]:
        logits = self._student.outputs(batch).float()
        terms = {"distillation": self._soft_loss(logits, self._wanted(batch))}
        if self._labelled:
            rows = [row for row, item in enumerate(batch) if item.example < self._labelled]
            own = [batch[row] for row in rows]
            terms["label"] = (
                len(own) / len(batch) * self._student.loss_of(logits[rows], own) if own else 0 * logits.sum()
            )
        return terms

    def predict(self, batch: Sequence[Item]) -> list[NDArray[np.float32]]:
        return list(self._student.outputs(batch).cpu().numpy())

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[NDArray[np.float32]]
    ) -> Steps[Scores]:
        yield from ()
        ours, theirs = np.stack(predictions), self._wanted(items).cpu()
        loss = float(self._soft_loss(torch.from_numpy(ours), theirs))
        return Scores(loss, {"agreement": agreement(self.model.config, ours, theirs.numpy())})
