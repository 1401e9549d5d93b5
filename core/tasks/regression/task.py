"""One output, trained on its squared error."""

from collections.abc import Sequence
from statistics import fmean, pstdev

from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.evaluation.metrics.scores import correlations
from core.jobs.errors import ClozelabError
from core.jobs.events import Steps
from core.models.config import Head
from core.nn.adapters import ScaledLinear
from core.tasks.results import Outcome
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import Item, Options, Scores


class Regression(WholeText[list[float]]):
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
            yield from self.items(examples, [float(each.label or 0) for each in examples], options, source)
        )

    def loss_of(self, scores: Tensor, batch: Sequence[Item]) -> Tensor:
        return functional.mse_loss(scores, self.tensor([item.targets for item in batch]))

    def from_logits(self, scores: Tensor, batch: Sequence[Item]) -> list[list[float]]:
        return (scores.sigmoid() if self.model.config.is_multi_label else scores).tolist()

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
        return float(self.outputs(items))
