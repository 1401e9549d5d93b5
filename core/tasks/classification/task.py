"""A score for each class, trained by cross-entropy."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.data.labels.names import in_order, label_key, match_labels
from core.evaluation.metrics.calibration import fit_temperature
from core.evaluation.metrics.classification import accuracy, macro_f1
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import flag
from core.models.checkpoints import save_checkpoint
from core.models.config import TEMPERATURE_KEY
from core.tasks.results import Outcome
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import Item, Options, Scores

_MOST_BARS = 30
_MOST_TO_CALIBRATE = 5000  # classes


class _Ranked(NamedTuple):
    """Only the best classes are kept, since a file may have thousands."""

    classes: list[int]
    probabilities: list[float]
    loss: float  # NaN if the logits are NaN
    scores: NDArray[np.float32] | None  # all of them, if they are needed to calibrate


class Classification(WholeText[_Ranked]):
    @staticmethod
    def output_labels(examples: Sequence[Example]) -> tuple[str, ...]:
        return in_order(each.label for each in examples)

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        config = self.model.config
        if config.problem_type == "regression" and len(config.labels) > 1:
            raise ClozelabError(
                f"{self.model.name} gives {len(config.labels)} numbers for a text (its problem_type is "
                "regression), and no task takes that."
            )
        if len(config.labels) < 2 and not config.is_multi_label:
            raise ClozelabError(
                f"{self.model.name} gives one score, not class probabilities. Choose regression."
            )
        labels = in_order(each.label for each in examples if each.label)
        classes = (yield from match_labels(labels, config.labels)) if labels else {}
        if config.is_multi_label:
            yield Notice(
                f"{self.model.name} is a multi-label model, so each label has a probability of its own, from "
                f"a sigmoid. The prediction is the most probable one; {flag('task', 'multilabel')} "
                "gives them all.",
                warning=False,
            )
        # A label that the model has no class for gets a negative number of its own.
        targets = {label: -number for number, label in enumerate(("", *labels), 1)} | classes
        return (yield from self.items(examples, [targets[each.label] for each in examples], options, source))

    def weight(self, batch: Sequence[Item]) -> float:
        return self.weight_of_classes(batch)

    def loss_of(self, scores: Tensor, batch: Sequence[Item]) -> Tensor:
        targets = self.tensor([item.targets[0] for item in batch])
        return functional.cross_entropy(scores, targets, self.class_weights)

    def from_logits(self, scores: Tensor, batch: Sequence[Item]) -> list[_Ranked]:
        targets = self.tensor([max(0, item.targets[0]) for item in batch])
        if self.model.config.is_multi_label:
            wanted = functional.one_hot(targets, scores.shape[1]).float()
            losses = functional.binary_cross_entropy_with_logits(scores, wanted, reduction="none").mean(1)
            probabilities = scores.sigmoid()
        else:
            losses = functional.cross_entropy(scores, targets, reduction="none")
            probabilities = scores.softmax(1)
        best = scores.topk(min(_MOST_BARS, scores.shape[1])).indices
        keeps_all = self.calibrates and scores.shape[1] <= _MOST_TO_CALIBRATE
        whole = scores.cpu().numpy() if keeps_all else [None] * len(batch)
        chances = probabilities.gather(1, best).tolist()
        return list(map(_Ranked, best.tolist(), chances, losses.tolist(), whole))

    def tune(self, items: Sequence[Item], predictions: Sequence[_Ranked]) -> None:
        known = [
            (each.scores, item.targets[0])
            for item, each in zip(items, predictions, strict=True)
            if each.scores is not None and item.targets[0] >= 0 and math.isfinite(each.loss)
        ]
        if len(known) >= self.fewest_to_calibrate:
            scores, targets = zip(*known, strict=True)
            self.remember(TEMPERATURE_KEY, round(fit_temperature(np.stack(scores), list(targets)), 4))

    def save(self, folder: Path) -> None:
        save_checkpoint(self.model, folder, self.model.config.stored.get(TEMPERATURE_KEY, 1.0))

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[_Ranked]
    ) -> Steps[Scores]:
        yield from ()
        classes, truth = self.model.config.labels, [item.targets[0] for item in items]
        outcomes = []
        for example, target, ranked in zip(examples, truth, predictions, strict=True):
            bars = [(classes[index], chance) for index, chance in zip(*ranked[:2], strict=True)]
            pair = classes[target] if target >= 0 else example.label, bars[0][0]
            badness, right = ranked.loss if target >= 0 else math.inf, target == ranked.classes[0]
            labels = (
                [name for name, chance in bars if chance >= 0.5] if self.model.config.is_multi_label else None
            )
            outcomes.append(
                Outcome(
                    example, bars[0][0], badness, right, bars[0][1], bars, confusions=[pair], labels=labels
                )
            )
        losses = [each.loss for each, target in zip(predictions, truth, strict=True) if target >= 0]
        chosen, loss = [each.classes[0] for each in predictions], fmean(losses or [0 * predictions[0].loss])
        return Scores(loss, {"accuracy": accuracy(truth, chosen), "f1": macro_f1(truth, chosen)}, outcomes)

    def as_target(self, outcome: Outcome) -> Example | None:
        distinct = len(set(map(label_key, self.model.config.labels))) == len(self.model.config.labels)
        return outcome.example.changed(label=outcome.predicted) if distinct else None

    def support(self, items: Sequence[Item]) -> float:
        """The log-odds of the class, which still moves when its probability is near 1."""
        scores, target = self.outputs(items)[0], items[0].targets[0]
        if self.model.config.is_multi_label:
            return float(scores[target])
        return float(
            scores[target] - scores[[index for index in range(len(scores)) if index != target]].logsumexp(0)
        )
