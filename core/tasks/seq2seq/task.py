"""An encoder-decoder writes the target. Labels written as words make it a classifier."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.decoding.lockstep import lockstep
from core.decoding.prompts import EncodedPrompt
from core.decoding.searches import start_search
from core.decoding.strategies import Strategy
from core.evaluation.metrics.overlap import overlap_scores, sentence_chrf
from core.jobs.events import Notice, Steps
from core.jobs.wording import counted, listed
from core.models.likelihood import predicting_states
from core.tasks.results import Outcome
from core.tasks.shared.encoding import encode_examples
from core.tasks.task import Item, Options, Scores, Task

_MOST_CLASSES = 50
_MOST_SEARCHED = 2000  # targets, for the characters that cannot be written


class _Written(NamedTuple):
    text: str
    cut: bool
    loss: float  # summed over the target's tokens


class Seq2Seq(Task[Example, _Written]):
    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        tokenizer, prefix = self.model.tokenizer, options.prefix.rstrip() + " " * bool(options.prefix.strip())
        prefixed = [each.changed(text=prefix + each.text) for each in examples]
        inputs = yield from encode_examples(tokenizer, prefixed, options.max_length, source)
        wanted = [Example(each.label) for each in examples]
        tokenizer = tokenizer.for_output
        targets = yield from encode_examples(
            tokenizer, wanted, options.max_length, f"The targets of {source}"
        )
        if unspellable := [
            each for each, (ids, _) in zip(wanted, targets, strict=True) if tokenizer.unknown_id in ids
        ]:
            unknown = Counter(
                each.text[token.start : token.end]
                for each in unspellable[:_MOST_SEARCHED]
                for token in tokenizer.encode(each.text)
                if token.id == tokenizer.unknown_id
            )
            characters = dict.fromkeys(letter for part, _ in unknown.most_common() for letter in part)
            yield Notice(
                f"{source}: {self.model.name} cannot write "
                f"{listed((f'“{each}”' for each in characters), 10)}, so it will never match "
                f"{counted(len(unspellable), 'target')}. Replace those characters, or choose another model."
            )
        yield from self.model.report_own_decoding()
        return [
            Item(index, ids, targets=target)
            for index, ((ids, _), (target, _)) in enumerate(zip(inputs, targets, strict=True))
        ]

    def _losses(self, batch: Sequence[Item]) -> Tensor:
        """One for each target token, end to end."""
        states = predicting_states(self.model, [item.ids for item in batch], [item.targets for item in batch])
        scores = self.model.vocabulary_scores(states)
        return functional.cross_entropy(
            scores, self.tensor([token for item in batch for token in item.targets]), reduction="none"
        )

    def weight(self, batch: Sequence[Item]) -> float:
        return sum(len(item.targets) for item in batch)

    def loss(self, batch: Sequence[Item]) -> Tensor:
        return self._losses(batch).mean()

    def predict(self, batch: Sequence[Item]) -> list[_Written]:
        model = self.model
        losses = self._losses(batch).split([len(item.targets) for item in batch])
        searches = [
            start_search(
                Strategy(),
                EncodedPrompt(
                    model.tokenizer,
                    tuple(item.ids),
                    min(_most_tokens(item), model.config.max_tokens),
                    end_ids=model.config.end_ids,
                ),
                0,
            )
            for item in batch
        ]
        if all(loss.isfinite().all() for loss in losses):
            for _ in lockstep(model, searches):
                pass
        return [
            _Written(
                model.tokenizer.decode(search.best.ids).strip(),
                search.best.ending == "token limit",
                float(loss.sum()),
            )
            for search, loss in zip(searches, losses, strict=True)
        ]

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[_Written]
    ) -> Steps[Scores]:
        if any(each.cut for each in predictions):
            yield Notice(
                "Some outputs never came to an end, and were cut at three times their input's length."
            )
        outputs, targets = (
            [each.text for each in predictions],
            [" ".join(each.label.split()) for each in examples],
        )
        classes = set(targets)
        are_classes = len(classes) <= min(_MOST_CLASSES, len(targets) / 2)
        outcomes = [
            Outcome(
                example,
                output,
                written.loss if are_classes else 100 - sentence_chrf(output, target),
                output == target,
                confusions=[(target, output if output in classes else "(other)")] if are_classes else [],
            )
            for example, written, output, target in zip(examples, predictions, outputs, targets, strict=True)
        ]
        exact, overlap = (
            {"exact_match": fmean(each.right for each in outcomes)},
            overlap_scores(outputs, targets),
        )
        loss = sum(each.loss for each in predictions) / self.weight(items)
        return Scores(loss, exact | overlap if are_classes else overlap | exact, outcomes)

    def as_target(self, outcome: Outcome) -> Example | None:
        return outcome.example.changed(label=outcome.predicted)


def _most_tokens(item: Item) -> int:
    return min(512, max(64, 3 * len(item)))
