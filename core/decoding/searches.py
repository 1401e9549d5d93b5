"""Each strategy as a search: it is given the next-token scores of its sequences, and extends them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from core.decoding import filters
from core.decoding.prompts import EncodedPrompt
from core.decoding.results import Ending
from core.decoding.strategies import Strategy
from core.decoding.trace import Fate, Node
from core.nn.ranking import best, largest
from core.text.tokens import well_formed


@dataclass(frozen=True)
class Hypothesis:
    ids: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()  # the model's own, before any penalty or filter
    left_greedy: int | None = None  # the first token that was not the model's most probable
    ending: Ending | None = None
    score: float = 0.0  # what a beam ranks by
    node: int = 0  # its place among the candidates of its last step


class Search(ABC):
    def __init__(self, strategy: Strategy, prompt: EncodedPrompt) -> None:
        self.strategy = strategy
        self.prompt = prompt
        self.running = [Hypothesis()]  # empty once the search has ended
        self.best = Hypothesis()  # the leader so far, and at the end the result
        self._stops = [well_formed(text).encode() for text in strategy.stop]

    @abstractmethod
    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        """Take one step. Both have the vocabulary's scores for each running sequence."""

    def _chosen_by_user(self) -> int | None:
        step = len(self.running[0].ids)
        return self.strategy.branch[step] if step < len(self.strategy.branch) else None

    def _extended(self, parent: Hypothesis, token: int, log_probability: float, greedy: int) -> Hypothesis:
        ids, left = (*parent.ids, token), parent.left_greedy
        if left is None and token != greedy:
            left = len(parent.ids)
        return Hypothesis(ids, (*parent.log_probabilities, log_probability), left, self._ending(ids))

    def _ending(self, ids: tuple[int, ...]) -> Ending | None:
        prompt = self.prompt
        if ids[-1] in prompt.end_ids:
            is_forced = ids[-1] in prompt.rules.last and len(ids) == prompt.max_new_tokens
            return "token limit" if is_forced else "end token"
        if self._stops:
            # A stop string must end within the last token, which may go on beyond it.
            *earlier, last = map(prompt.tokenizer.spell, ids[-max(map(len, self._stops)) :])
            before = b"".join(earlier)
            if any(stop in before[max(0, len(before) - len(stop) + 1) :] + last for stop in self._stops):
                return "stop string"
        return "token limit" if len(ids) >= prompt.max_new_tokens else None


def penalised(scores: Tensor, written: tuple[int, ...], strategy: Strategy, prompt: EncodedPrompt) -> Tensor:
    scores, seen, rules = scores.clone(), prompt.seen + written, prompt.rules
    filters.penalise(scores, seen, strategy)
    banned = [run[-1] for run in rules.banned if len(run) == 1 or seen[1 - len(run) :] == run[:-1]]
    banned += prompt.end_ids if len(written) < prompt.min_new_tokens else ()
    banned += rules.banned_at_start if len(written) == len(rules.first) else ()
    if banned:
        scores[banned] = -torch.inf
    at_limit = len(written) == prompt.max_new_tokens - 1
    if forced := (rules.last if at_limit else ()) or (() if written else rules.first):
        scores.fill_(-torch.inf)[list(forced)] = 0
    return scores.log_softmax(0) if rules.renormalise and scores.isfinite().any() else scores


class SinglePath(Search):
    """Greedy, or sampling: one token is chosen at each step, and never undone."""

    def __init__(self, strategy: Strategy, prompt: EncodedPrompt, seed: int) -> None:
        super().__init__(strategy, prompt)
        self._generator = torch.Generator().manual_seed(seed)

    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        scores, forced = (
            penalised(logits[0], self.best.ids, self.strategy, self.prompt),
            self._chosen_by_user(),
        )
        token = best(scores)
        if forced is None and scores[token] == -torch.inf:
            self.best, self.running = replace(self.best, ending="every token banned"), []
            return
        if self.strategy.method == "sample":
            # A branch draws too, so that the later steps meet the noise that they would have met.
            token = filters.draw(filters.reshape(scores, self.strategy), self._generator)
        token = token if forced is None else forced
        self.best = self._extended(self.best, token, float(log_probabilities[0][token]), best(logits[0]))
        self.running = [] if self.best.ending else [self.best]


class Beam(Search):
    """Keeps the best few sequences by summed log-probability. The details follow `transformers`."""

    def __init__(self, strategy: Strategy, prompt: EncodedPrompt) -> None:
        super().__init__(strategy, prompt)
        self.steps: list[tuple[Node, ...]] = []
        self._finished: list[Hypothesis] = []

    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        width = self.strategy.width
        parents, candidates = self._candidates(log_probabilities)
        # An ending counts only if it ranks within the beam.
        finished = [each for each in candidates[:width] if each.ending]
        if candidates:
            self.running = [each for each in candidates if not each.ending][:width]
            fates: dict[int, Fate] = {each.node: "kept" for each in self.running}
            fates |= {each.node: "finished" for each in finished}
            nodes = zip(parents, candidates, strict=True)
            self.steps.append(
                tuple(self._node(parent, each, fates.get(each.node, "pruned")) for parent, each in nodes)
            )
        else:
            finished, self.running = [replace(each, ending="every token banned") for each in self.running], []
        self._finished = sorted(self._finished + finished, key=self._normalised, reverse=True)[:width]
        if self.running and self._is_settled():
            self.running = []
        self.best = (self.running or self._finished)[0]

    def _candidates(self, log_probabilities: Sequence[Tensor]) -> tuple[list[int], list[Hypothesis]]:
        """The best continuations in order, enough to fill the beam even if every sequence may end."""
        rows = zip(log_probabilities, self.running, strict=True)
        totals = torch.cat(
            [penalised(row, each.ids, self.strategy, self.prompt) + each.score for row, each in rows]
        )
        if (forced := self._chosen_by_user()) is None:
            count = max(2, 1 + len(self.prompt.end_ids)) * self.strategy.width
            scores, cells = largest(totals, min(count, len(totals)))
        else:
            cells = totals.new_tensor([forced], dtype=torch.long)
            scores = torch.where(
                totals[cells].isfinite(), totals[cells], log_probabilities[0][cells] + self.running[0].score
            )
        places = [divmod(cell, len(log_probabilities[0])) for cell in cells.tolist()]
        own = torch.stack([log_probabilities[row][token] for row, token in places]).tolist()
        greedy = list(map(best, log_probabilities))
        parents: list[int] = []
        candidates: list[Hypothesis] = []
        for (row, token), log_probability, score in zip(places, own, scores.tolist(), strict=True):
            if score > -torch.inf:
                extended = self._extended(self.running[row], token, log_probability, greedy[row])
                candidates.append(replace(extended, score=score, node=len(candidates)))
                parents.append(self.running[row].node)
        return parents, candidates

    def _node(self, parent: int, each: Hypothesis, fate: Fate) -> Node:
        label = self.prompt.tokenizer.label(each.ids[-1])
        return Node(
            parent, each.ids[-1], label, each.log_probabilities[-1], each.score, self._normalised(each), fate
        )

    def _normalised(self, hypothesis: Hypothesis) -> float:
        return float(hypothesis.score / max(1, len(hypothesis.ids)) ** self.strategy.length_penalty)

    def _is_settled(self) -> bool:
        if len(self._finished) < self.strategy.width:
            return False
        early, leader, penalty = (
            self.prompt.rules.early_stopping,
            self.running[0],
            self.strategy.length_penalty,
        )
        length = self.prompt.max_new_tokens if early == "never" and penalty > 0 else len(leader.ids)
        return early is True or bool(leader.score / length**penalty <= self._normalised(self._finished[-1]))


def start_search(strategy: Strategy, prompt: EncodedPrompt, seed: int) -> Search:
    return Beam(strategy, prompt) if strategy.method == "beam" else SinglePath(strategy, prompt, seed)
