"""Compares models on the same examples, chooses one, and estimates the score of that choice."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from core.baselines.problems import Array, Problem
from core.baselines.results import Candidate
from core.data.examples import Example
from core.evaluation.statistics.resampling import LEVEL, difference
from core.tasks.spec import metric_scale

_PARTS = 5


class Scored(NamedTuple):
    """A model's logits for examples that it was not trained on."""

    name: str
    scores: Array
    seconds: float
    bytes: int

    def rows(self, which: Any) -> "Scored":
        return self._replace(scores=self.scores[which])


class Answered(NamedTuple):
    name: str
    answers: Sequence[Any]
    seconds: float
    bytes: int


class Comparison:
    def __init__(self, problem: Problem[Any], examples: Sequence[Example]) -> None:
        self._problem, self._examples = problem, examples
        self._truth = list(map(problem.truth, examples))

    def judge(self, answers: Sequence[Any]) -> tuple[dict[str, float], list[float] | None]:
        return self._problem.judge(self._truth, answers)

    def gap(self, first: Sequence[Any], second: Sequence[Any]) -> tuple[float, bool]:
        """How far the first answers score above the second, and whether a paired test finds that real."""
        found = difference(*(self._problem.measure(self._truth, each) for each in (first, second)))
        assert found
        return found.value, found.p is not None and found.p < LEVEL

    def choose(self, models: Sequence[Scored]) -> Scored:
        """The smallest that the data cannot tell from the best. Of one size, the one with the lowest loss."""
        if len(models) == 1:
            return models[0]
        problem, answers = self._problem, dict[str, Sequence[Any]]()
        for each in models:
            answers[each.name] = problem.decide(each.scores, problem.threshold(each.scores, self._examples))
        best = max(answers.values(), key=partial(problem.score, self._truth))
        preferred = sorted(models, key=lambda each: (each.bytes, self._calibrated_loss(each)))
        return next(each for each in preferred if not self.gap(best, answers[each.name])[1])

    def _calibrated_loss(self, model: Scored) -> float:
        """It shows a small gain sooner than a count of right answers does."""
        found = minimize_scalar(
            lambda scale: self._problem.loss(scale * model.scores, self._examples),
            bounds=(0.2, 5),
            options={"xatol": 0.01},
        )
        return float(found.fun)

    def nested_answers(self, *models: Scored) -> list[Any]:
        """Each example is answered by the model, and at the threshold, that other examples chose."""
        count, answers = len(self._examples), dict[int, Any]()
        for part in range(min(_PARTS, count)):
            own = range(part, count, _PARTS)
            rest = np.setdiff1d(range(count), own)
            others = [self._examples[at] for at in rest]
            name = Comparison(self._problem, others).choose([each.rows(rest) for each in models]).name
            scores = next(each.scores for each in models if each.name == name)
            threshold = self._problem.threshold(scores[rest], others)
            answers |= zip(own, self._problem.decide(scores[own], threshold), strict=True)
        return [answers[at] for at in range(count)]

    def answered(self, model: Scored) -> Answered:
        return Answered(model.name, self.nested_answers(model), model.seconds, model.bytes)

    def candidates(self, models: Sequence[Answered], kept: str) -> list[Candidate]:
        found = []
        for each in models:
            metrics, ends = self.judge(each.answers)
            value = next(iter(metrics.values()))
            found.append(Candidate(each.name, value, ends, each.seconds, each.bytes, each.name == kept))
        return found

    def verdict(
        self, models: Sequence[Answered], kept: str, commonest: object = None
    ) -> tuple[str, Answered | None]:
        """The kept model against the best other, with no full stop; and that other, unless it lost."""
        own = next(each for each in models if each.name == kept)
        others = (each for each in models if each is not own)
        rival = max(others, key=lambda each: self._problem.score(self._truth, each.answers))
        gap, is_real = self.gap(own.answers, rival.answers)
        if commonest is not None and not (is_real and gap < 0):
            lead, is_clear = self.gap(own.answers, [commonest] * len(self._truth))
            if lead <= 0 or not is_clear:
                guess = "the mean" if isinstance(commonest, float) else "the commonest label"
                return (
                    f"The data cannot tell whether {_inside(own.name)} beats always answering {guess}",
                    None,
                )
        if not is_real:
            return (
                f"The data cannot tell whether {_inside(own.name)} or {_inside(rival.name)} is better",
                rival,
            )
        is_share = metric_scale(next(iter(self.judge(own.answers)[0]))) > 1
        by = f"{100 * abs(gap):.1f} points" if is_share else f"{abs(gap):.3f}"
        first, second = (own, rival) if gap > 0 else (rival, own)
        said = f"T{_inside(first.name)[1:]} is best, {by} above {_inside(second.name)}"
        return said, None if gap > 0 else rival


def _inside(name: str) -> str:
    """A candidate's name within a sentence."""
    return f"the {name[0].lower()}{name[1:]}"
