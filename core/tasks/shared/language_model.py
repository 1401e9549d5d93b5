"""Pre-training continued on the user's own text: masked tokens, or the next token."""

import math
from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress, Steps
from core.tasks.results import Outcome
from core.tasks.task import Item, Options, Scores, Task, hidden_states, places_of

_CHUNK = 1000


class LanguageModel(Task[Example, float]):
    """An item's `targets` are predicted at its `places`."""

    restores = False  # whether the targets belong at their places

    def stream(self, examples: Sequence[Example], after_each: Sequence[int]) -> Steps[list[int]]:
        tokenizer, ids = self.model.tokenizer, list[int]()
        unknown = (
            []
            if tokenizer.unknown_id is None or tokenizer.unknown_id in after_each
            else [tokenizer.unknown_id]
        )
        for start in range(0, len(examples), _CHUNK):
            yield Progress("Tokenizing", start, len(examples))
            texts = [each.text for each in examples[start : start + _CHUNK]]
            for row in tokenizer.ids_of_prose(texts, unknown):
                ids += [*row, *after_each]
        return ids

    def _losses(self, batch: Sequence[Item]) -> Tensor:
        hidden = hidden_states(self.model, batch, places_of(batch))
        targets = self.tensor([target for item in batch for target in item.targets])
        return functional.cross_entropy(self.model.vocabulary_scores(hidden), targets, reduction="none")

    def weight(self, batch: Sequence[Item]) -> float:
        return sum(len(item.targets) for item in batch)

    def loss(self, batch: Sequence[Item]) -> Tensor:
        return self._losses(batch).mean()

    def predict(self, batch: Sequence[Item]) -> list[float]:
        return [
            float(part.sum()) for part in self._losses(batch).split([len(item.targets) for item in batch])
        ]

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[float]
    ) -> Steps[Scores]:
        yield from ()
        outcomes = []
        for item, total in zip(items, predictions, strict=True):
            ids, mean = list(item.ids), total / len(item.targets)
            for place, target in zip(item.places, item.targets, strict=True) if self.restores else ():
                ids[place] = target
            outcomes.append(
                Outcome(
                    Example(self.model.tokenizer.decode(ids)),
                    f"perplexity {perplexity(mean):,.1f}",
                    mean,
                    False,
                )
            )
        loss = sum(predictions) / self.weight(items)
        return Scores(loss, {"perplexity": perplexity(loss)}, outcomes)

    def answer(self, examples: Sequence[Example], options: Options, source: str) -> Steps[Sequence[Outcome]]:
        """Each text's perplexity by itself, and not run together with its neighbours."""
        outcomes = []
        for example in examples:
            scores = yield from self.score([example], options, source, "Predicting")
            outcomes.append(Outcome(example, f"{scores.metrics['perplexity']:.6g}"))
        return outcomes

    def shown(self, outcome: Outcome) -> Outcome:
        return replace(outcome, predicted=f"Perplexity {float(outcome.predicted):,.1f}")


def perplexity(loss: float) -> float:
    return math.exp(min(loss, 700))


def need_tokens(items: list[Item], source: str) -> list[Item]:
    if not items:
        raise ClozelabError(f"{source} has too few tokens to predict any.")
    return items
