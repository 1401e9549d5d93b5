"""A task that Clozelab does not have: each text is a point, with a label such as `3 -1`."""

import math
from dataclasses import replace
from statistics import fmean

from torch.nn import functional

from core.data.examples import Example
from core.data.forms.columns import only_one
from core.data.forms.labelled_text import LabelledText
from core.models.config import Head, Kind
from core.tasks.results import Outcome
from core.tasks.shared.whole_text import WholeText
from core.tasks.spec import TaskSpec
from core.tasks.task import Scores


class Located(Example, frozen=True, kw_only=True):
    point: tuple[float, float] = (0, 0)


class Points(LabelledText):
    name, task, label_names = "points", "locate", ("point",)

    def with_guessed_label(self, table, chosen, candidates):
        return replace(chosen, label=only_one(table, "label", candidates))

    def label_in(self, table, row, index):
        return row.cells[index]

    def example(self, table, row, chosen):
        found = super().example(table, row, chosen)
        if isinstance(found, str):
            return found
        try:
            x, y = map(float, (found.label or "0 0").split())
        except ValueError:
            raise table.fault(row.line, f"“{found.label}” is not two numbers.") from None
        return Located(found.text, found.label, line=found.line, point=(x, y))

    def unlabelled(self, text, pair=None):
        return Located(text)


class Locating(WholeText):
    @staticmethod
    def output_labels(examples):
        return "x", "y"

    def encode(self, examples, options, source):
        return self.items(examples, [each.point for each in examples], options, source)

    def loss_of(self, scores, batch):
        return functional.mse_loss(scores, self.tensor([item.targets[0] for item in batch]).float())

    def from_logits(self, scores, batch):
        return scores.tolist()

    def judge(self, examples, items, predictions):
        yield from ()
        errors = [math.dist(each.point, found) for each, found in zip(examples, predictions, strict=True)]
        outcomes = [
            Outcome(each, f"{x:.1f} {y:.1f}", error, right=error < 0.5)
            for each, (x, y), error in zip(examples, predictions, errors, strict=True)
        ]
        return Scores(fmean(errors), {"accuracy": fmean(each.right for each in outcomes)}, outcomes)


SPEC = TaskSpec(
    name="locate",
    title="Locating",
    about="A point for each text.",
    form=Points(),
    kinds=(Kind.ENCODER,),
    head=Head.CLASSIFIER,
    implementation="tests.support.toy_task:Locating",
    pipeline="text-classification",
    loader="AutoModelForSequenceClassification",
)
