"""Greedy and sampling: one token is chosen at each step, and never undone."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from core.decoding import filters
from core.decoding.prompts import EncodedPrompt
from core.decoding.searches.base import Search, penalised
from core.decoding.strategies import Strategy
from core.nn.ranking import best


class SinglePath(Search):
    def __init__(self, strategy: Strategy, prompt: EncodedPrompt, seed: int) -> None:
        super().__init__(strategy, prompt)
        self._generator = torch.Generator().manual_seed(seed)

    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        scores = penalised(logits[0], self.best.ids, self.strategy, self.prompt)
        forced = self._chosen_by_user()
        if forced is None and scores[best(scores)] == -torch.inf:
            self.best, self.running = replace(self.best, ending="every token banned"), []
            return
        token = self._choose(scores, forced)
        self.best = self._extended(self.best, token, float(log_probabilities[0][token]), best(logits[0]))
        self.running = [] if self.best.ending else [self.best]

    def _choose(self, scores: Tensor, forced: int | None) -> int:
        # A forced token still draws, so that later steps get the same random numbers.
        token = self._pick(self._filtered(scores))
        return token if forced is None else forced

    def _filtered(self, scores: Tensor) -> Tensor:
        return scores if self.strategy.method == "greedy" else filters.reshape(scores, self.strategy)

    def _pick(self, scores: Tensor) -> int:
        return best(scores) if self.strategy.method == "greedy" else filters.draw(scores, self._generator)
