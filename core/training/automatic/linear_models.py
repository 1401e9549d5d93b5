"""The cheap candidates, cross-validated: a bag of words, and a linear model on frozen sentence vectors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from core.baselines import frozen
from core.baselines.bag_of_words import word_scores
from core.baselines.comparing import Comparison, Scored
from core.baselines.problems import Array, Problem
from core.baselines.results import BAG_OF_WORDS
from core.data.examples import Example
from core.data.splits import folds_of
from core.jobs.events import Steps, timed
from core.tasks.registry import TASKS
from core.training.events import FoldScored
from core.training.finetuning.settings import Finetuning
from core.training.finetuning.splits import Splits

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Folds:
    """The training file's examples, then those of a validation file, which is then the only fold."""

    examples: Sequence[Example]
    held: Sequence[Rows]  # of each fold that is scored

    @classmethod
    def of(cls, request: Finetuning, splits: Splits, count: int, scored: int) -> Self:
        examples = list(splits.files[0].examples)
        if request.validation:
            everything = [*examples, *splits.validation[0].examples]
            return cls(everything, [np.arange(len(examples), len(everything))])
        folds = np.array(folds_of(examples, count, request.recipe.seed, TASKS[request.task].form))
        return cls(examples, [rows for fold in range(scored) if len(rows := np.flatnonzero(folds == fold))])

    def at(self, rows: Rows) -> list[Example]:
        return [self.examples[row] for row in rows]

    def rest(self, fold: int) -> Rows:
        return np.setdiff1d(np.arange(len(self.examples)), self.held[fold])

    @property
    def doublings(self) -> float:
        """From the examples that a fold's model learns from, to all of them."""
        return math.log2(len(self.examples) / len(self.rest(0)))

    def rows(self, folds: int | None = None) -> Rows:
        """Those of the first so many folds, in the order of their out-of-fold scores."""
        return np.concatenate(self.held[:folds])


def so_far(problem: Problem[Any], folds: Folds, name: str, parts: Sequence[Array]) -> FoldScored:
    examples = folds.at(folds.rows(len(parts)))
    comparison = Comparison(problem, examples)
    metrics, _ = comparison.judge(comparison.nested_answers(Scored(name, np.concatenate(parts), 0, 0)))
    metric, value = next(iter(metrics.items()))
    return FoldScored(name, metric, len(examples), value)


def _cross_validate(
    problem: Problem[Any], folds: Folds, name: str, fit: Callable[[Rows, Rows], Steps[tuple[Array, int]]]
) -> Steps[Scored]:
    """`fit` is given the rows to learn from and those to score. The seconds are those of one fit."""
    parts, size, seconds = list[Array](), 0, 0.0
    for fold, held in enumerate(folds.held):
        (scores, size), seconds = yield from timed(fit(folds.rest(fold), held))
        parts.append(scores)
        yield so_far(problem, folds, name, parts)
    return Scored(name, np.concatenate(parts), seconds, size)


def bag_of_words(problem: Problem[Any], folds: Folds) -> Steps[Scored]:
    return _cross_validate(
        problem,
        folds,
        BAG_OF_WORDS,
        lambda known, held: word_scores(problem, folds.at(known), folds.at(held)),
    )


def on_vectors(problem: Problem[Any], folds: Folds, name: str, vectors: Array, size: int) -> Steps[Scored]:
    def fit(known: Rows, held: Rows) -> Steps[tuple[Array, int]]:
        fitted = yield from frozen.fit_to_vectors(problem, vectors[known], folds.at(known))
        return fitted(vectors[held]), size

    return _cross_validate(problem, folds, name, fit)


def gain_from_doubling(problem: Problem[Any], folds: Folds, vectors: Array, whole: Scored) -> Steps[float]:
    """How far the frozen model's score falls if each fold learns from half as many examples."""
    parts, generator = [], np.random.default_rng(0)
    for fold, held in enumerate(folds.held):
        half = generator.permutation(folds.rest(fold))[::2]
        parts.append(
            (yield from frozen.fit_to_vectors(problem, vectors[half], folds.at(half)))(vectors[held])
        )
    comparison = Comparison(problem, folds.at(folds.rows()))
    answers = map(comparison.nested_answers, (whole, whole._replace(scores=np.concatenate(parts))))
    return max(0.0, comparison.gap(*answers)[0])
