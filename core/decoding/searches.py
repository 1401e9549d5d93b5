"""Each strategy as a search: it is given the next-token scores of its sequences, and extends them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from core.decoding import filters
from core.decoding.strategies import Strategy


@dataclass(frozen=True)
class Limits:
    max_new_tokens: int
    min_new_tokens: int = 0
    end_ids: tuple[int, ...] = ()


@dataclass(frozen=True)
class Hypothesis:
    ids: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()  # the model's own, before any penalty or filter
    score: float = 0.0  # what a beam ranks by

    def extended(self, token: int, log_probability: float, score: float = 0.0) -> "Hypothesis":
        return Hypothesis((*self.ids, token), (*self.log_probabilities, log_probability), score)


class Search(ABC):
    def __init__(self, strategy: Strategy, limits: Limits, prompt: tuple[int, ...]) -> None:
        self.strategy = strategy
        self.limits = limits
        self.prompt = prompt
        self.running = [Hypothesis()]  # empty once the search has ended
        self.best = Hypothesis()  # the leader so far, and at the end the result

    @abstractmethod
    def advance(self, log_probabilities: Tensor) -> None:
        """Take one step, given [running, vocabulary]."""

    def _penalised(self, log_probabilities: Tensor) -> Tensor:
        scores = log_probabilities.clone()
        if len(self.running[0].ids) < self.limits.min_new_tokens:
            scores[:, list(self.limits.end_ids)] = -torch.inf
        return scores

    def _has_ended(self, hypothesis: Hypothesis) -> bool:
        return hypothesis.ids[-1] in self.limits.end_ids or len(hypothesis.ids) >= self.limits.max_new_tokens


class SinglePath(Search):
    """Greedy, or sampling: one token is chosen at each step, and never undone."""

    def __init__(self, strategy: Strategy, limits: Limits, prompt: tuple[int, ...], seed: int) -> None:
        super().__init__(strategy, limits, prompt)
        self._generator = torch.Generator().manual_seed(seed)

    def advance(self, log_probabilities: Tensor) -> None:
        scores = self._penalised(log_probabilities)[0]
        if self.strategy.method == "greedy":
            token = int(scores.argmax())
        else:
            token = filters.draw(filters.reshape(scores, self.strategy), self._generator)
        self.best = self.best.extended(token, float(log_probabilities[0, token]))
        self.running = [] if self._has_ended(self.best) else [self.best]


class Beam(Search):
    """Keeps the best few sequences by summed log-probability. The details follow `transformers`."""

    def __init__(self, strategy: Strategy, limits: Limits, prompt: tuple[int, ...]) -> None:
        super().__init__(strategy, limits, prompt)
        self._finished: list[Hypothesis] = []

    def advance(self, log_probabilities: Tensor) -> None:
        width = self.strategy.width
        candidates = self._candidates(log_probabilities)
        # An ending counts only if it ranks within the beam.
        self._finished += filter(self._has_ended, candidates[:width])
        self._finished = sorted(self._finished, key=self._normalised, reverse=True)[:width]
        self.running = [candidate for candidate in candidates if not self._has_ended(candidate)][:width]
        if self.running and self._is_settled():
            self.running = []
        self.best = (self.running or self._finished)[0]

    def _candidates(self, log_probabilities: Tensor) -> list[Hypothesis]:
        """The best continuations, in order: enough to fill the beam even if every sequence may end."""
        so_far = log_probabilities.new_tensor([hypothesis.score for hypothesis in self.running])
        totals = (self._penalised(log_probabilities) + so_far[:, None]).flatten()
        count = max(2, 1 + len(self.limits.end_ids)) * self.strategy.width
        scores, cells = totals.topk(min(count, len(totals)))
        own, vocabulary = log_probabilities.flatten()[cells].tolist(), log_probabilities.shape[1]
        return [
            self.running[cell // vocabulary].extended(cell % vocabulary, log_probability, score)
            for cell, log_probability, score in zip(cells.tolist(), own, scores.tolist(), strict=True)
            if score > -torch.inf
        ]

    def _normalised(self, hypothesis: Hypothesis) -> float:
        return float(hypothesis.score / len(hypothesis.ids) ** self.strategy.length_penalty)

    def _is_settled(self) -> bool:
        full = len(self._finished) == self.strategy.width
        return full and self._normalised(self.running[0]) <= self._normalised(self._finished[-1])


def start_search(strategy: Strategy, limits: Limits, prompt: tuple[int, ...], seed: int) -> Search:
    if strategy.method == "beam":
        return Beam(strategy, limits, prompt)
    return SinglePath(strategy, limits, prompt, seed)
