"""A sigmoid for each label, trained by binary cross-entropy. A text gets those that reach a threshold."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.data.forms.label_sets import labels_of, with_labels
from core.data.labels.names import in_order, match_labels
from core.evaluation.metrics.classification import best_threshold, label_set_scores
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.jobs.mentions import flag
from core.models.config import MULTI_LABEL, THRESHOLD_KEY, Head
from core.tasks.results import NO_LABEL, Outcome
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import Item, Options, Scores

_MOST_BARS = 30
_LEAST_KEPT = 0.01  # a file may have thousands of labels, and no threshold is this low


class _Chances(NamedTuple):
    labels: list[int]  # the most probable first
    probabilities: list[float]
    loss: float


class MultiLabel(WholeText[_Chances]):
    @staticmethod
    def output_labels(examples: Sequence[Example]) -> tuple[str, ...]:
        return in_order(label for each in examples for label in labels_of(each))

    @property
    def threshold(self) -> float:
        stored = self.model.config.stored.get(THRESHOLD_KEY)
        return stored if isinstance(stored, float) else 0.5

    def set_up(self, examples: Sequence[Example], *, new_head: bool) -> dict[str, object]:
        self.model.config = replace(self.model.config, problem_type=MULTI_LABEL)
        bias = self.model.head(Head.CLASSIFIER).get_submodule("output").bias
        if new_head and isinstance(bias, Tensor):
            # Each bias starts at its label's prior. Or the first steps would only learn to say no.
            counts = Counter(label for each in examples for label in labels_of(each))
            shares = [(counts[label] + 0.5) / (len(examples) + 1) for label in self.model.config.labels]
            bias.data = self.tensor([math.log(share / (1 - share)) for share in shares])
        return super().set_up(examples, new_head=new_head)

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        config = self.model.config
        if not config.is_multi_label:
            raise ClozelabError(
                f"{self.model.name} gives each text one class or number: its problem_type is not "
                f"{MULTI_LABEL}. Choose {flag('task', 'classification')} or {flag('task', 'regression')}."
            )
        given = [labels_of(each) if each.label else () for each in examples]
        labels = in_order(label for own in given for label in own)
        known = (yield from match_labels(labels, config.labels)) if labels else {}
        items = yield from self.items(examples, [0] * len(examples), options, source)
        return [
            replace(
                item,
                targets=[known[label] for label in own if label in known],
                places=[label for label in own if label not in known],  # which the model can only miss
            )
            for item, own in zip(items, given, strict=True)
        ]

    def _losses(self, scores: Tensor, batch: Sequence[Item]) -> Tensor:
        wanted = np.zeros(scores.shape, np.float32)
        for row, item in enumerate(batch):
            wanted[row, item.targets] = 1
        losses = functional.binary_cross_entropy_with_logits(
            scores, self.tensor(wanted.tolist()), reduction="none"
        )
        return losses.mean(1)

    def loss_of(self, scores: Tensor, batch: Sequence[Item]) -> Tensor:
        return self._losses(scores, batch).mean()

    def from_logits(self, scores: Tensor, batch: Sequence[Item]) -> list[_Chances]:
        chances, order = torch.sort(scores.sigmoid().cpu(), descending=True, stable=True)
        counts = (chances >= _LEAST_KEPT).sum(1).clamp(min=_MOST_BARS).tolist()
        return [
            _Chances(order[row, :count].tolist(), chances[row, :count].tolist(), loss)
            for row, (count, loss) in enumerate(
                zip(counts, self._losses(scores, batch).tolist(), strict=True)
            )
        ]

    def tune(self, items: Sequence[Item], predictions: Sequence[_Chances]) -> None:
        chances = [chance for each in predictions for chance in each.probabilities]
        right = [
            label in item.targets
            for item, each in zip(items, predictions, strict=True)
            for label in each.labels
        ]
        expected = sum(len(item.targets) + len(item.places) for item in items)
        self.remember(THRESHOLD_KEY, best_threshold(np.array(chances), np.array(right), expected))

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[_Chances]
    ) -> Steps[Scores]:
        yield from ()
        names = self.model.config.labels
        truth = [{*(names[each] for each in item.targets), *item.places} for item in items]
        outcomes = list(map(self._outcome, examples, truth, predictions))
        metrics = label_set_scores(truth, [set(each.labels or ()) for each in outcomes])
        return Scores(fmean(each.loss for each in predictions), metrics, outcomes)

    def _outcome(self, example: Example, expected: set[str], chances: _Chances) -> Outcome:
        names = self.model.config.labels
        bars = [(names[index], chance) for index, chance in zip(*chances[:2], strict=True)]
        given = in_order(name for name, chance in bars if chance >= self.threshold)
        confusions = [
            (name if name in expected else NO_LABEL, name if name in given else NO_LABEL)
            for name in in_order({*expected, *given})
        ]
        missed, added = expected.difference(given), set(given) - expected
        if len(missed) == len(added) == 1:  # one label was taken for another
            confusions = [pair for pair in confusions if pair[0] == pair[1]] + [(missed.pop(), added.pop())]
        return Outcome(
            example,
            "|".join(given),
            chances.loss,
            expected == set(given),
            min(
                chance if name in given else 1 - chance for name, chance in bars
            ),  # of its least confident label
            bars[:_MOST_BARS],
            confusions=confusions,
            labels=given,
        )

    def shown(self, outcome: Outcome) -> Outcome:
        given = ", ".join(outcome.labels or ()) or "No label"
        return replace(outcome, predicted=f"{given} (at least {self.threshold:.0%})", confidence=None)

    def as_target(self, outcome: Outcome) -> Example | None:
        return with_labels(outcome.example, outcome.labels or [outcome.bars[0][0]])

    def support(self, items: Sequence[Item]) -> float:
        """The sum of its labels' log-odds."""
        return float(self.outputs(items)[0, list(items[0].targets)].sum())
