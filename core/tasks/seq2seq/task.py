"""The model writes the target. Labels written as words make it a classifier.

encoder-decoder    the encoder reads the source, and the decoder learns the target
decoder            reads source, separator, target and end token, and learns only the last two

Rows that share a source are one item with several references.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.decoding.lockstep import lockstep
from core.decoding.prompts import with_prefix
from core.evaluation.metrics.overlap import overlap_scores, sentence_chrf
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import hint
from core.jobs.wording import counted, listed
from core.models.config import SEPARATOR_KEY, Kind
from core.models.likelihood import predicting_states
from core.tasks.results import Outcome
from core.tasks.shared.encoding import encode_examples
from core.tasks.shared.writing import Answer, answer_of, greedy_search
from core.tasks.task import Item, Options, Scores, Task
from core.text.backend.tokenizer import Template, Tokenizer

_SEPARATOR = "\n=>\n"
_MOST_CLASSES = 50
_MOST_SEARCHED = 2000  # targets, for the characters that cannot be written
_ROWS_AT_ONCE = 16  # each has scores over the whole vocabulary for every token


class _Written(NamedTuple):
    answer: Answer
    loss: float  # summed over the references' tokens
    tokens: int


class Seq2Seq(Task[Example, _Written]):
    """An item that is scored has the ids of its other references as its `places`."""

    @property
    def _is_decoder(self) -> bool:
        return self.model.config.kind is Kind.DECODER

    def set_up(self, examples: Sequence[Example], *, new_head: bool) -> dict[str, object]:
        return {SEPARATOR_KEY: _SEPARATOR} if self._is_decoder else {}

    def _tokenizers(self) -> tuple[Tokenizer, Tokenizer]:
        """The source and the target tokenizers. Each adds its own closing tokens."""
        tokenizer, config = self.model.tokenizer, self.model.config
        if not self._is_decoder:
            return tokenizer, tokenizer.for_output
        if not config.end_ids:
            raise ClozelabError(
                f"{self.model.name} has no end token, so it could never stop. Choose another."
            )
        separator = tuple(tokenizer.ids(str(config.stored.get(SEPARATOR_KEY, _SEPARATOR))))
        return (
            replace(tokenizer, template=Template(tokenizer.template.opening, separator)),
            replace(tokenizer, template=Template((), config.end_ids[:1])),
        )

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        (reader, writer), context = self._tokenizers(), self.model.config.max_tokens
        longest = min(options.max_length, context // 2) if self._is_decoder else options.max_length
        if longest <= reader.template.overhead(pair=False):
            raise ClozelabError(
                f"{longest} tokens leave no room for a source. Allow more{hint('max_length')}."
            )
        prefixed = [each.changed(text=with_prefix(options.prefix, each.text)) for each in examples]
        inputs = yield from encode_examples(reader, prefixed, longest, source)
        wanted = [Example(each.label) for each in examples]
        encoded = yield from encode_examples(writer, wanted, longest, f"The targets of {source}")
        targets = [ids for ids, _ in encoded]
        yield from self._report_unspellable(wanted, targets, source)
        yield from self.model.report_own_decoding()
        rows = [[index] for index in range(len(examples))] if options.training else _by_source(examples)
        if len(rows) < len(examples) and examples[0].label:
            yield Notice(
                f"{source}: {len(examples):,} rows have {counted(len(rows), 'source')}. Each source is "
                "scored once, against all its references.",
                warning=False,
            )
        return [
            Item(first, inputs[first][0], (), targets[first], [targets[each] for each in others])
            for first, *others in rows
        ]

    def _report_unspellable(
        self, wanted: Sequence[Example], targets: Sequence[Sequence[int]], source: str
    ) -> Steps[None]:
        tokenizer = self.model.tokenizer.for_output
        if tokenizer.unknown_id in self.model.config.end_ids:  # as in GPT-2, which can spell anything
            return
        if texts := [
            each.text for each, ids in zip(wanted, targets, strict=True) if tokenizer.unknown_id in ids
        ]:
            unknown = Counter(
                text[token.start : token.end]
                for text in texts[:_MOST_SEARCHED]
                for token in tokenizer.encode(text)
                if token.id == tokenizer.unknown_id
            )
            characters = dict.fromkeys(letter for part, _ in unknown.most_common() for letter in part)
            yield Notice(
                f"{source}: {self.model.name} cannot write "
                f"{listed((f'“{each}”' for each in characters), 10)}, so it will never match "
                f"{counted(len(texts), 'target')}. Replace those characters, or choose another model."
            )

    def _losses(self, batch: Sequence[Item]) -> Tensor:
        """The cross-entropy of each target token, concatenated."""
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
        rows = [
            Item(number, item.ids, (), target)
            for number, item in enumerate(batch)
            for target in (item.targets, *item.places)
        ]
        losses, tokens = [0.0] * len(batch), [0] * len(batch)
        for part in (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)):
            for row, own in zip(
                part, self._losses(part).cpu().split([len(r.targets) for r in part]), strict=True
            ):
                losses[row.example] += float(own.sum())
                tokens[row.example] += len(own)
        searches = [greedy_search(self.model, item.ids, min(512, max(64, 3 * len(item)))) for item in batch]
        if math.isfinite(sum(losses)):
            for _ in lockstep(self.model, searches):
                pass
        return list(map(_Written, (answer_of(self.model, each) for each in searches), losses, tokens))

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[_Written]
    ) -> Steps[Scores]:
        if any(each.answer.cut for each in predictions):
            yield Notice(
                "Some outputs never came to an end, and were cut at three times their input's length."
            )
        by_text = {
            examples[rows[0]].text: [" ".join(examples[each].label.split()) for each in rows]
            for rows in _by_source(examples)
        }
        references = [by_text[examples[item.example].text] for item in items]
        outputs = [" ".join(each.answer.text.split()) for each in predictions]  # spaced as the references are
        classes = {target for own in references for target in own}
        are_classes = len(classes) <= min(_MOST_CLASSES, len(examples) / 2)
        outcomes = [
            Outcome(
                examples[item.example],
                written.answer.text,
                written.loss if are_classes else 100 - sentence_chrf(output, own),
                output in own,
                confusions=[(output if output in own else own[0], output if output in classes else "(other)")]
                * are_classes,
                differences=(" | ".join(dict.fromkeys(own)), output) if len(set(own)) > 1 else None,
            )
            for item, written, output, own in zip(items, predictions, outputs, references, strict=True)
        ]
        exact = {"exact_match": fmean(each.right for each in outcomes)}
        overlap = overlap_scores(outputs, references)
        loss = sum(each.loss for each in predictions) / sum(each.tokens for each in predictions)
        return Scores(loss, exact | overlap if are_classes else overlap | exact, outcomes)

    def answer(self, examples: Sequence[Example], options: Options, source: str) -> Steps[Sequence[Outcome]]:
        distinct = [examples[rows[0]] for rows in _by_source(examples)]
        found = {each.example.text: each for each in (yield from super().answer(distinct, options, source))}
        return [replace(found[each.text], example=each.changed(label="")) for each in examples]

    def as_target(self, outcome: Outcome) -> Example | None:
        return outcome.example.changed(label=outcome.predicted)


def _by_source(examples: Sequence[Example]) -> list[list[int]]:
    rows = defaultdict[str, list[int]](list)
    for index, example in enumerate(examples):
        rows[example.text].append(index)
    return list(rows.values())
