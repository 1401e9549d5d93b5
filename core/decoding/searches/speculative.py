"""Speculative decoding (Leviathan et al. 2023): a small model drafts, and the large one checks.

A drafted token is kept with probability min(1, p/q). If it is refused, another is drawn from max(0, p − q).
Together these give each token exactly the large model's probability p.

A round ends at the first refusal, or with one more token after a whole draft is kept. The large model could
check a round in one pass. Here it shares a batch with the other columns, and so checks a token a step.
"""

import torch
from torch import Tensor

from core.decoding.prompts import EncodedPrompt
from core.decoding.searches.base import penalised
from core.decoding.searches.single_path import SinglePath
from core.decoding.strategies import Strategy
from core.decoding.trace import Drafted, Reasons
from core.nn.ranking import best


class Speculative(SinglePath):
    draft_logits: Tensor  # the small model's scores for the next token, set before each step

    def __init__(self, strategy: Strategy, prompt: EncodedPrompt, seed: int) -> None:
        super().__init__(strategy, prompt, seed)
        self._drafts: list[Drafted] = []
        self._round, self._kept_in_round = 1, 0

    def _choose(self, scores: Tensor, forced: int | None) -> int:
        if forced is None and self._kept_in_round < self.strategy.lookahead:
            token, step = self._check_draft(self._filtered(scores))
        else:
            token, step = super()._choose(scores, forced), Drafted(self._round)
        self._drafts.append(step)
        self._round += not step.kept
        self._kept_in_round = self._kept_in_round + 1 if step.kept else 0
        return token

    def _check_draft(self, large: Tensor) -> tuple[int, Drafted]:
        small = self._filtered(penalised(self.draft_logits, self.best.ids, self.strategy, self.prompt))
        drafted, p, q = self._pick(small), large.softmax(0), small.softmax(0)
        if self.strategy.method == "greedy":
            token = best(large)
        elif torch.rand((), generator=self._generator) * q[drafted] < p[drafted]:
            token = drafted
        else:
            surplus = (p - q).clamp(min=0)
            token = self._pick(surplus.log() if surplus.any() else large)  # rounding may leave none
        label = self.prompt.tokenizer.label(drafted)
        return token, Drafted(self._round, label, token == drafted, float(q[drafted]), float(p[drafted]))

    def reasons(self) -> Reasons:
        return Reasons(drafts=tuple(self._drafts))
