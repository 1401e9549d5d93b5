"""Pre-training continued on the user's own text: masked tokens, or the next token."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.jobs.errors import ClozelabError
from core.jobs.events import Progress, Steps
from core.tasks.requests import Outcome
from core.tasks.task import Item, Options, Scores, Task, hidden_states, places_of
from core.text.corruption import Corruption
from core.text.masking import choose_tokens, corrupt

_CHUNK = 1000


class _LanguageModel(Task[float]):
    """An item's `targets` are predicted at its `places`."""

    restores = False  # whether the targets belong at their places

    def _stream(self, examples: Sequence[Example], after_each: Sequence[int]) -> Steps[list[int]]:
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
                    f"perplexity {_perplexity(mean):,.1f}",
                    mean,
                    False,
                )
            )
        loss = sum(predictions) / self.weight(items)
        return Scores(loss, {"perplexity": _perplexity(loss)}, outcomes)


def _perplexity(loss: float) -> float:
    return math.exp(min(loss, 700))


def _need_tokens(items: list[Item], source: str) -> list[Item]:
    if not items:
        raise ClozelabError(f"{source} has too few tokens to predict any.")
    return items


class Causal(_LanguageModel):
    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        ids = yield from self._stream(examples, self.model.config.end_ids[:1])
        opening = self.model.tokenizer.template.opening
        size = options.max_length - len(opening)
        # Each block begins with the last token of the one before, so that every token is predicted.
        blocks = ([*opening, *ids[start : start + size]] for start in range(0, len(ids) - 1, size - 1))
        return _need_tokens(
            [Item(0, block, (), block[1:], range(len(block) - 1)) for block in blocks], source
        )


class MaskedTokens(_LanguageModel):
    restores = True

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        tokenizer = self.model.tokenizer
        if tokenizer.mask_id is None:
            raise ClozelabError(
                f"The tokenizer of {self.model.name} has no mask token. Choose another model."
            )
        ids, size = (
            (yield from self._stream(examples, ())),
            options.max_length - tokenizer.template.overhead(pair=False),
        )
        blocks = (ids[start : start + size] for start in range(0, len(ids), size))
        items = [
            Item(0, tokenizer.template.wrap(block)[0])
            for block in blocks
            if set(block) - tokenizer.special_ids
        ]
        # Validation always has the same masks, so that its losses can be compared.
        return _need_tokens(
            items if options.training else list(self.draw(items, np.random.default_rng(0))), source
        )

    def draw(self, batch: Sequence[Item], generator: np.random.Generator, epoch: int = 0) -> Sequence[Item]:
        tokenizer, drawn = self.model.tokenizer, []
        for item in batch:
            places, shown = choose_tokens(tokenizer, item.ids, Corruption(), generator)
            ids = corrupt(tokenizer, item.ids, places, shown, generator)
            drawn.append(replace(item, ids=ids, targets=[item.ids[place] for place in places], places=places))
        return drawn
