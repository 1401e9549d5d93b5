"""Beam search keeps the best few sequences by summed log-probability. The details follow `transformers`.

Diverse beam search (Vijayakumar et al. 2018) splits the beam into groups that take turns. A token loses a
penalty for each beam of an earlier group that took it at this step. One group is plain beam search.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from core.decoding.prompts import EncodedPrompt
from core.decoding.results import Ending
from core.decoding.searches.base import Hypothesis, Search, penalised
from core.decoding.strategies import Strategy
from core.decoding.trace import Alternative, Fate, Node, Reasons
from core.nn.ranking import best, largest


@dataclass
class _Group:
    width: int
    running: list[Hypothesis] = field(default_factory=lambda: [Hypothesis()])
    finished: list[Hypothesis] = field(default_factory=list)


class Beam(Search):
    def __init__(self, strategy: Strategy, prompt: EncodedPrompt) -> None:
        super().__init__(strategy, prompt)
        self.steps: list[tuple[Node, ...]] = []
        width, count = strategy.width, strategy.groups
        self._groups = [_Group(len(range(index, width, count))) for index in range(count)]

    def start_after(self, ids: tuple[int, ...]) -> None:
        """Start the search from these tokens, and not from the empty sequence."""
        self.running = [Hypothesis(ids)]
        for group in self._groups:
            group.running = [Hypothesis(ids)]

    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        rows = {each.ids: row for each, row in zip(self.running, log_probabilities, strict=True)}
        nodes: list[Node] = []
        taken: list[int] = []  # the tokens of the earlier groups
        for number, group in enumerate(self._groups):
            if not group.running:
                continue
            found = self._candidates(group, [rows[each.ids] for each in group.running], taken)
            candidates = [replace(each, node=index) for index, each in enumerate(found, len(nodes))]
            fates = self._select(group, candidates)
            nodes += [self._node(each, fates.get(each.node, "pruned"), number) for each in candidates]
            taken += [each.ids[-1] for each in candidates if each.ending in (None, "token limit")][
                : group.width
            ]
        if nodes:
            self.steps.append(tuple(nodes))
        self.running = [each for group in self._groups for each in group.running]
        self.best = max(self.running or [group.finished[0] for group in self._groups], key=self._merit)

    def _select(self, group: _Group, candidates: Sequence[Hypothesis]) -> dict[int, Fate]:
        # An ending counts only if it ranks within the beam.
        finished = [each for each in candidates[: group.width] if each.ending]
        if not candidates:
            finished = [replace(each, ending=self._dead_end(each)) for each in group.running]
        group.running = [each for each in candidates if not each.ending][: group.width]
        fates: dict[int, Fate] = {each.node: "kept" for each in group.running}
        group.finished = sorted(group.finished + finished, key=self._merit, reverse=True)[: group.width]
        if group.running and self._is_settled(group):
            group.running = []
        return fates | {each.node: "finished" for each in finished}

    def _candidates(self, group: _Group, rows: Sequence[Tensor], taken: Sequence[int]) -> list[Hypothesis]:
        """The best continuations in order, enough to fill the beam even if every sequence may end."""
        forced, lowered = self._chosen_by_user(), rows
        if taken and forced is None:
            penalty = self.strategy.diversity * torch.bincount(torch.tensor(taken), minlength=len(rows[0]))
            lowered = [row - penalty for row in rows]
        totals = torch.stack(
            [
                penalised(row, each.ids, self.strategy, self.prompt) + each.score
                for row, each in zip(lowered, group.running, strict=True)
            ]
        )
        count = max(2, 1 + len(self.prompt.end_ids)) * group.width
        if forced is not None and totals[0, forced] == -torch.inf:
            totals[0, forced] = rows[0][forced] + group.running[0].score
        places = self._places(totals, group.running, count) if forced is None else [(0, forced)]
        candidates, greedy = [], list(map(best, rows))
        for row, token in places:
            parent, score = group.running[row], float(totals[row, token])
            if score > -torch.inf:
                extended = self._extended(parent, token, float(rows[row][token]), greedy[row])
                candidates.append(replace(extended, score=score, parent=parent.node))
        return self._ranked(candidates)[:count]

    def _places(self, totals: Tensor, running: Sequence[Hypothesis], count: int) -> list[tuple[int, int]]:
        """The (beam, token) pairs with the highest total scores."""
        cells = largest(totals.flatten(), min(count, totals.numel()))[1]
        return [divmod(cell, totals.shape[1]) for cell in cells.tolist()]

    def _ranked(self, candidates: list[Hypothesis]) -> list[Hypothesis]:
        return candidates

    def _dead_end(self, hypothesis: Hypothesis) -> Ending:
        return "every token banned"

    def _node(self, each: Hypothesis, fate: Fate, group: int) -> Node:
        return Node(
            each.parent,
            each.ids[-1],
            self.prompt.tokenizer.label(each.ids[-1]),
            each.log_probabilities[-1],
            each.score,
            self._normalised(each),
            fate,
            group if len(self._groups) > 1 else None,
        )

    def _normalised(self, hypothesis: Hypothesis) -> float:
        return float(hypothesis.score / max(1, len(hypothesis.ids)) ** self.strategy.length_penalty)

    def _merit(self, hypothesis: Hypothesis) -> tuple[bool, float]:
        return hypothesis.ending != "phrases missing", self._normalised(hypothesis)

    def _is_settled(self, group: _Group) -> bool:
        if len(group.finished) < group.width:
            return False
        early, penalty = self.prompt.rules.early_stopping, self.strategy.length_penalty
        leader = max(group.running, key=lambda each: each.score)
        length = self.prompt.max_new_tokens if early == "never" and penalty > 0 else len(leader.ids)
        return early is True or bool(leader.score / length**penalty <= self._normalised(group.finished[-1]))

    def reasons(self) -> Reasons:
        if self.running or len(self._groups) == 1:
            return Reasons()
        winners = (group.finished[0] for group in self._groups)
        return Reasons(
            alternatives=tuple(
                Alternative(self._text(each), self._normalised(each), each is self.best) for each in winners
            )
        )
