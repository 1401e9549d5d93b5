"""Extractive question answering: start and end scores over overlapping windows. `[CLS]` means no answer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from core.data.examples import Example
from core.data.forms.answers import Question
from core.evaluation.metrics.scores import answer_scores
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.wording import counted
from core.models.config import NO_ANSWER_KEY, Head
from core.tasks.results import Outcome
from core.tasks.task import Item, Options, Scores, Task, hidden_states
from core.text.tokens import Span

_LONGEST_QUESTION, _LONGEST_ANSWER, _STRIDE = 64, 30, 128  # tokens


class _Found(NamedTuple):
    span: Span
    score: float
    probability: float
    no_answer_score: float
    loss: float


class Answering(Task[Question, _Found]):
    def set_up(self, examples: Sequence[Question], *, new_head: bool) -> dict[str, object]:
        return {NO_ANSWER_KEY: not all(each.answers for each in examples)}

    def encode(self, examples: Sequence[Question], options: Options, source: str) -> Steps[list[Item]]:
        tokenizer, template = self.model.tokenizer, self.model.tokenizer.template
        space = options.max_length - template.overhead(pair=True)
        longest = min(_LONGEST_QUESTION, space // 2)
        stride = min(_STRIDE, (space - longest) // 2) if options.stride is None else options.stride
        if stride >= space - longest:
            raise ClozelabError(
                f"Windows of {options.max_length} tokens leave {space - longest} for the context, "
                "so they cannot "
                f"overlap by {stride}. Choose a smaller stride, or more tokens."
            )
        encode_context, items, cut = lru_cache(maxsize=64)(tokenizer.encode), [], 0
        for index, example in enumerate(examples):
            if index % 200 == 0:
                yield Progress("Tokenizing", index, len(examples))
            question, context = tokenizer.ids(example.text), encode_context(example.pair or "")
            cut += len(question) > longest
            question = question[:longest]
            room = space - len(question)
            offset = len(template.opening) + len(question) + len(template.between)
            inside = [
                place
                for place, token in enumerate(context)
                for span in example.answers[:1]
                if token.overlaps(span)
            ]
            for start in range(0, max(1, len(context) - stride), room - stride):
                window = context[start : start + room]
                holds = bool(inside) and start <= inside[0] and inside[-1] < start + room
                targets = (offset + inside[0] - start, offset + inside[-1] - start) if holds else (0, 0)
                places = [None] * offset + [(token.start, token.end) for token in window]
                items.append(
                    Item(index, *template.wrap(question, [token.id for token in window]), targets, places)
                )
        if cut:
            yield Notice(
                f"{source}: {counted(cut, 'question')} had more than {longest} tokens; only those were read."
            )
        return items

    def _scores(self, batch: Sequence[Item]) -> tuple[Tensor, Tensor]:
        """[batch, length, start or end], and each window's loss."""
        scores = self.model.head(Head.SPAN)(hidden_states(self.model, batch))
        padding = (
            torch.arange(scores.shape[1], device=scores.device) >= self.tensor(list(map(len, batch)))[:, None]
        )
        scores = scores.masked_fill(padding[:, :, None], -torch.inf)
        losses = functional.cross_entropy(
            scores, self.tensor([item.targets for item in batch]), reduction="none"
        )
        return scores, losses.mean(1)

    def loss(self, batch: Sequence[Item]) -> Tensor:
        return self._scores(batch)[1].mean()

    def predict(self, batch: Sequence[Item]) -> list[_Found]:
        scores, losses = self._scores(batch)
        found = []
        for item, row, loss in zip(batch, scores.cpu(), losses.tolist(), strict=True):
            first = item.places.count(None)
            starts, ends = row[first : len(item.places)].T
            if not len(starts):
                found.append(_Found((0, 0), -math.inf, 0.0, float(row[0].sum()), loss))
                continue
            allowed = torch.ones(len(starts), len(starts), dtype=torch.bool).triu().tril(_LONGEST_ANSWER - 1)
            pairs = (starts[:, None] + ends).masked_fill(~allowed, -torch.inf)
            start, end = divmod(int(pairs.argmax()), len(starts))
            span, best = (item.places[first + start][0], item.places[first + end][1]), pairs[start, end]
            found.append(
                _Found(
                    span, float(best), float((best - row.logsumexp(0).sum()).exp()), float(row[0].sum()), loss
                )
            )
        return found

    def judge(
        self, examples: Sequence[Question], items: Sequence[Item], predictions: Sequence[_Found]
    ) -> Steps[Scores]:
        yield from ()
        answerable = [bool(each.answers) for each in examples]
        # Others' checkpoints do not say. They may decline, unless every question has an answer (SQuAD 1.1).
        trained = self.model.config.stored.get(NO_ANSWER_KEY, not all(answerable))
        may_decline = trained or (any(answerable) and not all(answerable))
        windows = defaultdict[int, list[_Found]](list)
        for item, found in zip(items, predictions, strict=True):
            windows[item.example].append(found)
        outcomes, marks = [], []
        for index, example in enumerate(examples):
            best, context = max(windows[index], key=lambda found: found.score), example.pair or ""
            declines = may_decline and min(found.no_answer_score for found in windows[index]) > best.score
            answer = "" if declines else context[slice(*best.span)]
            marks.append(answer_scores(answer, [context[slice(*span)] for span in example.answers]))
            outcomes.append(
                Outcome(
                    example,
                    answer,
                    (1 - marks[-1][1]) * (1 + best.probability),  # confidently wrong
                    bool(marks[-1][0]),
                    None if declines else best.probability,
                    spans=[(*best.span, "answer")] if answer else [],
                )
            )
        exact, overlap = map(fmean, zip(*marks, strict=True))
        return Scores(
            fmean(found.loss for found in predictions), {"f1": overlap, "exact_match": exact}, outcomes
        )

    def as_target(self, outcome: Outcome) -> Example | None:
        return outcome.example.changed(answers=(outcome.spans[0][:2],)) if outcome.spans else None

    def support(self, items: Sequence[Item]) -> float:
        return super().support([item for item in items if any(item.targets)] or items)
