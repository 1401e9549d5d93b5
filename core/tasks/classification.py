"""Classification of a text or a pair, from the hidden state of `[CLS]`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.evaluation.classification import accuracy, macro_f1
from core.jobs.events import Steps
from core.models.config import Head
from core.models.model import Model
from core.tasks.encoding import encode_examples
from core.tasks.task import Scores

PAIRS_KEY = "trained_on_pairs"  # in the config.json of a classifier that was trained here


@dataclass(frozen=True, slots=True)
class Labelled:
    ids: list[int]
    segments: list[int]
    target: int  # negative for a label that the model has no class for

    def __len__(self) -> int:
        return len(self.ids)


class Classification:
    name = "classification"
    head = Head.CLASSIFIER
    main_metric = "accuracy"

    def encode(
        self,
        model: Model,
        examples: Sequence[Example],
        classes: Mapping[str, int],
        max_length: int,
        source: str,
    ) -> Steps[list[Labelled]]:
        unknown = sorted({example.label for example in examples} - classes.keys())
        targets = {**classes, **{label: -number for number, label in enumerate(unknown, 1)}}
        inputs = yield from encode_examples(model.tokenizer, examples, max_length, source)
        return [
            Labelled(ids, segments, targets[example.label])
            for example, (ids, segments) in zip(examples, inputs, strict=True)
        ]

    def _logits(self, model: Model, batch: Sequence[Labelled]) -> Tensor:
        ids, real = model.pad([item.ids for item in batch])
        segments, _ = model.pad([item.segments for item in batch])
        logits: Tensor = model.head(self.head)(model.body(ids, real, segments))
        return logits

    def loss(self, model: Model, batch: Sequence[Labelled]) -> Tensor:
        logits = self._logits(model, batch)
        return functional.cross_entropy(logits, logits.new_tensor([item.target for item in batch]).long())

    def predict(self, model: Model, batch: Sequence[Labelled]) -> list[list[float]]:
        """The log-probability of every class."""
        return self._logits(model, batch).log_softmax(-1).tolist()

    def scores(self, items: Sequence[Labelled], predictions: Sequence[list[float]]) -> Scores:
        truth = [item.target for item in items]
        chosen = [max(range(len(row)), key=row.__getitem__) for row in predictions]
        losses = [-row[target] for target, row in zip(truth, predictions, strict=True) if target >= 0]
        metrics = {"accuracy": accuracy(truth, chosen), "f1": macro_f1(truth, chosen)}
        return Scores(sum(losses) / len(losses), metrics)
