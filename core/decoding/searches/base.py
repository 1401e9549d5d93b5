"""What every search shares: it is given the next-token scores of its sequences, and extends them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from core.decoding import filters
from core.decoding.prompts import EncodedPrompt
from core.decoding.results import Ending
from core.decoding.strategies import Strategy
from core.decoding.trace import Reasons
from core.text.tokens import well_formed


@dataclass(frozen=True)
class Hypothesis:
    ids: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()  # the model's own, before any penalty or filter
    left_greedy: int | None = None  # the first token that was not the model's most probable
    ending: Ending | None = None
    score: float = 0.0  # what a beam ranks by
    node: int = 0  # its place among the candidates of its last step
    parent: int = 0  # the same, a step earlier


class Search(ABC):
    def __init__(self, strategy: Strategy, prompt: EncodedPrompt) -> None:
        self.strategy = strategy
        self.prompt = prompt
        self.running = [Hypothesis()]  # empty once the search has ended
        self.best = Hypothesis()  # the best hypothesis so far, and at the end the result
        self._stops = [well_formed(text).encode() for text in strategy.stop]

    @abstractmethod
    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        """Take one step. Both arguments have a row over the vocabulary for each running hypothesis."""

    def reasons(self) -> Reasons:
        return Reasons()

    def _text(self, hypothesis: Hypothesis) -> str:
        return "".join(self.prompt.stream().update(hypothesis.ids))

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
