"""What counting alone scores on the validation examples: the lines that a model has to beat."""

import math
from collections.abc import Sequence

import numpy as np

from core.jobs.events import Progress, Steps
from core.tasks.objectives.objective import PretrainingExample
from core.text.token_store import Numbers, TokenStore

_PRIOR = 0.5  # additive smoothing, so that a token which training lacks is not impossible


def count_tokens(store: TokenStore, vocabulary: int, end_id: int | None) -> Steps[Numbers]:
    counts = np.zeros(vocabulary, np.int64)
    for part in store.parts():
        yield Progress("Counting tokens", int(counts.sum()), len(store))
        counts += np.bincount(part, minlength=vocabulary)
    if end_id is not None:
        counts[end_id] += len(store.documents)
    return counts


def log_frequencies(counts: Numbers) -> np.ndarray:
    logs: np.ndarray = np.log((counts + _PRIOR) / (counts + _PRIOR).sum())
    return logs


def baselines(
    store: TokenStore, counts: Numbers, examples: Sequence[PretrainingExample], *, bigrams: bool
) -> Steps[dict[str, dict[str, float]]]:
    """Each count-based baseline's loss and metrics."""
    targets = np.concatenate([np.array(each.targets)[each.unseen] for each in examples])
    losses = {
        "chance": math.log(len(counts)),
        "token frequencies": -float(log_frequencies(counts)[targets].mean()),
    }
    if bigrams:
        before = np.concatenate([np.array(each.ids)[each.places] for each in examples])
        losses["bigrams"] = yield from _bigram_loss(store, counts, before, targets)
    found = {"loss": losses, "accuracy": {"commonest token": float((targets == counts.argmax()).mean())}}
    if labels := [each.is_next for each in examples if each.is_next is not None]:
        found["nsp_accuracy"] = {"chance": max(sum(labels), len(labels) - sum(labels)) / len(labels)}
    return found


def _bigram_loss(store: TokenStore, counts: Numbers, before: Numbers, targets: Numbers) -> Steps[float]:
    """P(b | a) = (count(a b) + k P(b)) / (count(a) + k), with k = c × √count(a) and the best c.

    Only the pairs that validation asks about are counted, so memory does not grow with the corpus.
    """
    wanted, which = np.unique(before * len(counts) + targets, return_inverse=True)
    found, last, done = np.zeros(len(wanted)), np.zeros(0, np.int64), 0
    for part in store.parts():
        yield Progress("Counting pairs of tokens", done, len(store))
        tokens = np.append(last, part).astype(np.int64)
        pairs = tokens[:-1] * len(counts) + tokens[1:]
        nearest = wanted.searchsorted(pairs).clip(max=len(wanted) - 1)
        found += np.bincount(nearest[wanted[nearest] == pairs], minlength=len(wanted))
        last, done = tokens[-1:], done + len(part)
    alone, strengths = np.exp(log_frequencies(counts))[targets], np.geomspace(0.1, 100, 31)[:, None]
    weights = strengths * np.sqrt(counts[before] + 1)
    return float(-np.log((found[which] + weights * alone) / (counts[before] + weights)).mean(1).max())
