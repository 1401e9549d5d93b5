"""How a sampler reshapes one step's scores. A token that is cut scores -inf."""

import torch
from torch import Tensor

from core.decoding.strategies import Strategy

_FROZEN = 1e-6  # below this temperature the division would overflow, and only the best token has a chance
_ROUNDING = 5e-7  # 0.45 + 0.3 must reach 0.75
_LIKELY_NUCLEUS = 1024


def _only(scores: Tensor, kept: Tensor) -> Tensor:
    return torch.full_like(scores, -torch.inf).index_copy_(0, kept, scores[kept])


def _only_best(scores: Tensor) -> Tensor:
    # Unlike topk, argmax breaks a tie as greedy does.
    return _only(scores, scores.argmax()[None])


def apply_temperature(scores: Tensor, temperature: float) -> Tensor:
    """P(w) ∝ exp(score / τ)"""
    return _only_best(scores) if temperature < _FROZEN else scores / temperature


def keep_top_k(scores: Tensor, k: int) -> Tensor:
    if k == 0 or k >= len(scores):
        return scores
    return _only_best(scores) if k == 1 else _only(scores, scores.topk(k, sorted=False).indices)


def keep_top_p(scores: Tensor, p: float) -> Tensor:
    """Keep the smallest set of most probable tokens whose mass reaches p.

    Of 0.45, 0.3, 0.2 and 0.05, p = 0.75 keeps two.
    """
    if p >= 1:
        return scores
    probabilities, goal = scores.softmax(0), p - _ROUNDING
    # Sorting the whole vocabulary is slow, and seldom needed.
    ranked, order = probabilities.topk(min(_LIKELY_NUCLEUS, len(scores)))
    if ranked.sum() < p:
        ranked, order = probabilities.sort(descending=True)
    count = int((ranked.cumsum(0) < goal).sum()) + 1
    return _only_best(scores) if count == 1 else _only(scores, order[:count])


def reshape(scores: Tensor, strategy: Strategy) -> Tensor:
    return keep_top_p(
        keep_top_k(apply_temperature(scores, strategy.temperature), strategy.top_k), strategy.top_p
    )


def draw(scores: Tensor, generator: torch.Generator) -> int:
    """Sample a token: each runs a race in exponential time at the speed of its probability.

    Each token has its own noise, so rounding that differs between batch sizes almost never changes the
    winner, as it does when one number is laid along a cumulative sum.
    """
    uniform = torch.rand(len(scores), generator=generator).to(scores.device)
    times = -uniform.clamp_(min=torch.finfo(uniform.dtype).tiny).log_()
    return int((scores.softmax(0) / times).argmax())
