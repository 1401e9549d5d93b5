"""Contrastive search (Su et al. 2022): of the k most probable tokens, take one unlike the text so far.

    score = (1 − α)·p − α·(the highest cosine between its last hidden state and an earlier token's)

A candidate has a hidden state only once the model has read it. So the running sequences are the k
candidates, and each step chooses among them and then proposes the next k.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from core.decoding.prompts import EncodedPrompt
from core.decoding.searches.base import Hypothesis, Search, penalised
from core.decoding.strategies import Strategy
from core.decoding.trace import Contrast, Reasons
from core.nn.ranking import best, largest


class Contrastive(Search):
    hidden: Sequence[Tensor]  # [tokens just read, width] for each running sequence, set before each step

    def __init__(self, strategy: Strategy, prompt: EncodedPrompt) -> None:
        super().__init__(strategy, prompt)
        self._earlier = torch.empty(0)  # the hidden states so far, at unit length
        self._probabilities = torch.empty(0)  # of the running candidates, after the penalties
        self._contrasts: list[tuple[Contrast, ...]] = []

    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        states = functional.normalize(torch.cat(list(self.hidden)), dim=1)
        if self.running[0].ids:
            row = self._choose(states)
            self._earlier = torch.cat([self._earlier, states[row, None]])
        else:
            row, self._earlier = 0, states  # the prompt's
        self.best = self.running[row]
        self.running = [self.best]
        self.running = [] if self.best.ending else self._propose(logits[row], log_probabilities[row])
        if not self.running and not self.best.ending:
            self.best = replace(self.best, ending="every token banned")

    def _choose(self, states: Tensor) -> int:
        alpha, similarities = self.strategy.alpha, (states @ self._earlier.T).amax(1)
        scores = (1 - alpha) * self._probabilities - alpha * similarities
        terms = torch.stack([self._probabilities, similarities, scores], 1).tolist()
        self._contrasts.append(
            tuple(
                Contrast(each.ids[-1], self.prompt.tokenizer.label(each.ids[-1]), *own)
                for each, own in zip(self.running, terms, strict=True)
            )
        )
        return best(scores)

    def _propose(self, logits: Tensor, log_probabilities: Tensor) -> list[Hypothesis]:
        scores = penalised(logits, self.best.ids, self.strategy, self.prompt)
        top, tokens = largest(scores, min(self.strategy.k, len(scores)))
        forced, greedy = self._chosen_by_user(), best(logits)
        allowed = tokens[top.isfinite()].tolist() if forced is None else [forced]
        self._probabilities = scores.softmax(0)[allowed].nan_to_num()
        return [
            self._extended(self.best, token, float(log_probabilities[token]), greedy) for token in allowed
        ]

    def reasons(self) -> Reasons:
        return Reasons(contrasts=tuple(self._contrasts))
