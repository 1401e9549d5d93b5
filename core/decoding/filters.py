"""How a strategy reshapes one step's scores. A token that is cut scores -inf."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.decoding.strategies import OPTIONS, Strategy
from core.nn.ranking import best, largest
from core.text.ngrams import ngrams

_FROZEN = 1e-6  # below this temperature the division would overflow, and only the best token has a chance
_ROUNDING = 5e-7  # 0.45 + 0.3 must reach 0.75
_LIKELY_NUCLEUS = 1024


def _only(scores: Tensor, kept: Tensor) -> Tensor:
    return torch.full_like(scores, -torch.inf).index_copy_(0, kept, scores[kept])


def _only_best(scores: Tensor) -> Tensor:
    # This breaks a tie as greedy does.
    return _only(scores, torch.tensor([best(scores)]))


def apply_temperature(scores: Tensor, temperature: float) -> Tensor:
    """P(w) ∝ exp(score / τ)"""
    return _only_best(scores) if temperature < _FROZEN else scores / temperature


def keep_top_k(scores: Tensor, k: int) -> Tensor:
    if k == 0 or k >= len(scores):
        return scores
    return _only_best(scores) if k == 1 else _only(scores, largest(scores, k)[1])


def keep_top_p(scores: Tensor, p: float) -> Tensor:
    """Keep the smallest set of most probable tokens whose mass reaches p.

    Of 0.45, 0.3, 0.2 and 0.05, p = 0.75 keeps two.
    """
    if p >= 1:
        return scores
    probabilities, goal = scores.softmax(0), p - _ROUNDING
    # Sorting the whole vocabulary is slow, and seldom needed.
    ranked, order = largest(probabilities, min(_LIKELY_NUCLEUS, len(scores)))
    if ranked.sum() < p:  # the tokens below that bound hold less than 1 - p between them
        ranked, order = largest(probabilities, max(1, int((probabilities >= (1 - p) / len(scores)).sum())))
    count = int((ranked.cumsum(0) < goal).sum()) + 1
    return _only_best(scores) if count == 1 else _only(scores, order[:count])


def keep_min_p(scores: Tensor, share: float) -> Tensor:
    """Keep the tokens whose probability is at least this share of the best one's."""
    return scores.masked_fill(scores < scores.max() + math.log(share), -torch.inf) if share > 0 else scores


def _entropy(probabilities: Tensor) -> float:
    return float(torch.special.entr(probabilities).sum())


def keep_typical(scores: Tensor, mass: float) -> Tensor:
    """Keep the tokens whose surprisal is nearest the entropy. The most probable one may be cut."""
    if mass >= 1:
        return scores
    probabilities = scores.softmax(0)
    distance = (scores.log_softmax(0) + _entropy(probabilities)).abs()
    order = torch.from_numpy(distance.numpy().argsort())
    last = min(int((probabilities[order].cumsum(0) < mass).sum()), len(scores) - 1)
    return scores.masked_fill(distance > distance[order[last]], -torch.inf)


def keep_epsilon(scores: Tensor, epsilon: float) -> Tensor:
    """Keep the tokens with p ≥ ε, and always the best."""
    return scores.masked_fill((scores.softmax(0) < epsilon) & (scores < scores.max()), -torch.inf)


def keep_eta(scores: Tensor, eta: float) -> Tensor:
    """As epsilon, with a bound that falls when the model is unsure: min(η, √η·exp(−H))."""
    return keep_epsilon(scores, min(eta, math.sqrt(eta) * math.exp(-_entropy(scores.softmax(0)))))


_FILTERS: dict[str, Callable[[Tensor, Any], Tensor]] = {
    "temperature": apply_temperature,
    "top-k": keep_top_k,
    "top-p": keep_top_p,
    "min-p": keep_min_p,
    "typical": keep_typical,
    "epsilon": keep_epsilon,
    "eta": keep_eta,
}


def stages(scores: Tensor, strategy: Strategy) -> Iterator[tuple[str, Tensor]]:
    """The scores after each filter that is on, in their order."""
    for name, apply in _FILTERS.items():
        if (value := strategy.value_of(name)) != getattr(Strategy, OPTIONS[name].field):
            yield OPTIONS[name].caption, (scores := apply(scores, value))


def reshape(scores: Tensor, strategy: Strategy) -> Tensor:
    return [scores, *(after for _, after in stages(scores, strategy))][-1]


def penalise(scores: Tensor, seen: Sequence[int], strategy: Strategy) -> None:
    """Apply the repetition penalties, in place."""
    if strategy.repetition_penalty != 1 and seen:
        places = torch.tensor(list(set(seen)))
        repeated, penalty = scores[places], strategy.repetition_penalty
        scores[places] = torch.where(repeated < 0, repeated * penalty, repeated / penalty)
    if 0 < strategy.no_repeat_ngram <= len(seen):
        begun = tuple(seen[len(seen) - strategy.no_repeat_ngram + 1 :])
        scores[
            [gram[-1] for gram in ngrams(seen, strategy.no_repeat_ngram) if gram[:-1] == begun]
        ] = -torch.inf


def draw(scores: Tensor, generator: torch.Generator) -> int:
    """Sample a token by the Gumbel-max trick: the argmax of log p - log Exp(1) is a draw from p.

    Each token has its own noise, so rounding that differs between batch sizes almost never changes the
    winner, as it does when one number is laid along a cumulative sum.
    """
    return best(scores + _gumbel_noise(int(torch.randint(2**62, (), generator=generator)), len(scores)))


@lru_cache(1)  # samplers that share a seed draw the same noise
def _gumbel_noise(seed: int, count: int) -> Tensor:
    uniform = np.random.default_rng(seed).random(count, np.float32).clip(np.finfo(np.float32).tiny)
    return torch.from_numpy(-np.log(-np.log(uniform)))
