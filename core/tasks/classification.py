"""A class, or a number, for a text or a pair: from an encoder's `[CLS]`, or a decoder's last token."""

import math
from collections.abc import Sequence
from statistics import fmean, pstdev

from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.data.labels.names import in_order, label_key, match_labels
from core.evaluation.classification import accuracy, macro_f1
from core.evaluation.scores import correlations
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.adapters import ScaledLinear
from core.models.config import Head, Kind
from core.tasks.encoding import encode_examples
from core.tasks.requests import Outcome
from core.tasks.task import PAIRS_KEY, Item, Options, Scores, Task, hidden_states

_MOST_BARS = 30


class _WholeText(Task[list[float]]):
    def set_up(self, examples: Sequence[Example], *, new_head: bool) -> dict[str, object]:
        return {PAIRS_KEY: examples[0].pair is not None}

    def _items(
        self, examples: Sequence[Example], targets: Sequence[float], options: Options, source: str
    ) -> Steps[list[Item]]:
        model, pairs = self.model, examples[0].pair is not None
        if model.config.stored.get(PAIRS_KEY, pairs) != pairs:
            trained, given = ("single texts", "pairs") if pairs else ("pairs of texts", "single ones")
            yield Notice(f"{model.name} was trained on {trained}, so its answers for {given} mean little.")
        inputs = yield from encode_examples(model.tokenizer, examples, options.max_length, source)
        encoder = model.config.kind is Kind.ENCODER
        return [
            Item(index, ids or [model.config.start_id or 0], segments if encoder else (), (target,))
            for index, ((ids, segments), target) in enumerate(zip(inputs, targets, strict=True))
        ]

    def _outputs(self, batch: Sequence[Item]) -> Tensor:
        is_decoder = self.model.config.kind is Kind.DECODER
        places = [(row, (len(item) - 1) * is_decoder) for row, item in enumerate(batch)]
        hidden = hidden_states(self.model, batch, places)
        outputs: Tensor = self.model.head(Head.CLASSIFIER)(hidden if is_decoder else hidden[:, None])
        return outputs


class Classification(_WholeText):
    @staticmethod
    def output_labels(examples: Sequence[Example]) -> tuple[str, ...]:
        return in_order(each.label for each in examples)

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        if len(self.model.config.labels) < 2:
            raise ClozelabError(
                f"{self.model.name} gives one score, not class probabilities. Choose regression."
            )
        labels = in_order(each.label for each in examples if each.label)
        classes = (yield from match_labels(labels, self.model.config.labels)) if labels else {}
        # A label that the model has no class for gets a negative number of its own.
        unknown = {label: -number for number, label in enumerate(("", *labels), 1)}
        return (
            yield from self._items(
                examples, [(unknown | classes)[each.label] for each in examples], options, source
            )
        )

    def weight(self, batch: Sequence[Item]) -> float:
        return self.weight_of_classes(batch)

    def loss(self, batch: Sequence[Item]) -> Tensor:
        targets = self.tensor([item.targets[0] for item in batch])
        return functional.cross_entropy(self._outputs(batch), targets, self.class_weights)

    def predict(self, batch: Sequence[Item]) -> list[list[float]]:
        """The log-probability of every class."""
        return self._outputs(batch).log_softmax(-1).tolist()

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[list[float]]
    ) -> Steps[Scores]:
        yield from ()
        classes, truth = self.model.config.labels, [item.targets[0] for item in items]
        chosen, losses, outcomes = [], [], []
        for example, target, row in zip(examples, truth, predictions, strict=True):
            ranked = sorted(range(len(row)), key=lambda index: -row[index])[:_MOST_BARS]
            chosen.append(ranked[0])
            losses += [-row[target]] if target >= 0 else []
            bars = [(classes[index], math.exp(row[index])) for index in ranked]
            pair = classes[target] if target >= 0 else example.label, bars[0][0]
            badness = -row[target] if target >= 0 else math.inf
            outcomes.append(
                Outcome(
                    example, bars[0][0], badness, target == ranked[0], bars[0][1], bars, confusions=[pair]
                )
            )
        loss = fmean(losses or [0 * predictions[0][0]])
        return Scores(loss, {"accuracy": accuracy(truth, chosen), "f1": macro_f1(truth, chosen)}, outcomes)

    def as_target(self, outcome: Outcome) -> Example | None:
        distinct = len(set(map(label_key, self.model.config.labels))) == len(self.model.config.labels)
        return outcome.example._replace(label=outcome.predicted) if distinct else None

    def support(self, items: Sequence[Item]) -> float:
        """The log-odds of the class, which still moves when its probability is near 1."""
        scores, target = self._outputs(items)[0], items[0].targets[0]
        return float(
            scores[target] - scores[[index for index in range(len(scores)) if index != target]].logsumexp(0)
        )


class Regression(_WholeText):
    @staticmethod
    def output_labels(examples: Sequence[Example]) -> tuple[str, ...]:
        return ("score",)

    def set_up(self, examples: Sequence[Example], *, new_head: bool) -> dict[str, object]:
        if new_head:
            head, values = self.model.head(Head.CLASSIFIER), [float(each.label) for each in examples]
            head.output = ScaledLinear(head.output, fmean(values), pstdev(values) or 1.0)  # type: ignore[arg-type]
        return super().set_up(examples, new_head=new_head)

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        if len(self.model.config.labels) != 1:
            raise ClozelabError(
                f"{self.model.name} gives class probabilities, not one score. Choose classification."
            )
        return (
            yield from self._items(examples, [float(each.label or 0) for each in examples], options, source)
        )

    def loss(self, batch: Sequence[Item]) -> Tensor:
        return functional.mse_loss(self._outputs(batch), self.tensor([item.targets for item in batch]))

    def predict(self, batch: Sequence[Item]) -> list[list[float]]:
        return self._outputs(batch).tolist()

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[list[float]]
    ) -> Steps[Scores]:
        yield from ()
        truth, values = [item.targets[0] for item in items], [row[0] for row in predictions]
        errors = [abs(value - target) for value, target in zip(values, truth, strict=True)]
        outcomes = [
            Outcome(example, f"{value:.6g}", error, right=error == 0)
            for example, value, error in zip(examples, values, errors, strict=True)
        ]
        return Scores(fmean(error * error for error in errors), correlations(truth, values), outcomes)

    def as_target(self, outcome: Outcome) -> Example | None:
        return outcome.example

    def support(self, items: Sequence[Item]) -> float:
        return float(self._outputs(items))
