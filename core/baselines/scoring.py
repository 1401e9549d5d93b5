"""The baselines, from cheap to dear, each fitted on one split and scored on its validation part."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch

from core.baselines import frozen, zero_shot
from core.baselines.bag_of_words import word_scores
from core.baselines.comparing import Comparison, Scored
from core.baselines.problems import Array, Number, OneClass, Problem, SeveralLabels, problem_of
from core.baselines.results import Baseline, CurvePoint
from core.data.examples import Example
from core.data.forms.label_sets import labels_of
from core.evaluation.metrics.calibration import FEWEST_TO_CALIBRATE, fit_temperature
from core.jobs.events import Notice, Progress, Steps, timed
from core.models.checkpoints import Checkpoint
from core.models.config import TEMPERATURE_KEY, THRESHOLD_KEY
from core.models.model import Model
from core.tasks.shared.whole_text import WholeText
from core.tasks.spec import TaskSpec
from core.tasks.task import trained_task

_CURVE_POINTS, _DRAWS = 7, 3
_RESAMPLES, _FEWEST_TO_JUDGE = 200, 50  # the latter counts validation examples


class Frozen(NamedTuple):
    task: WholeText[Any]  # whose model has the fitted head
    loss: float
    training: Array  # the vectors
    validation: Array
    answers: Sequence[Any] = ()  # to the validation examples


def shots_of(examples: Sequence[Example], shots: int, seed: int) -> list[int]:
    """Indices of k examples per class, or of all that a class has."""
    by_label, generator = defaultdict[str, list[int]](list), random.Random(seed)
    for index, example in enumerate(examples):
        for label in labels_of(example) or ("",):
            by_label[label].append(index)
    return sorted({at for own in by_label.values() for at in generator.sample(own, min(shots, len(own)))})


class BaselineScorer:
    def __init__(self, spec: TaskSpec, training: Sequence[Example], validation: Sequence[Example]) -> None:
        self._spec, self.training, self.validation = spec, training, validation
        self.problem: Problem[Any] = problem_of(spec.name, training)

    def _baseline(
        self, name: str, answers: Sequence[Any], seconds: float | None, size: int, about: str
    ) -> Baseline:
        metrics, interval = self.problem.judge(list(map(self.problem.truth, self.validation)), answers)
        return Baseline(name, metrics, interval, seconds, size, about)

    def majority(self) -> Baseline:
        started, answer = time.perf_counter(), self.problem.commonest(self.training)
        about = (
            f"Always the mean, {answer:.4g}"
            if isinstance(answer, float)
            else f"Always “{answer if isinstance(answer, str) else min(answer)}”"
        )
        return self._baseline(
            "majority", [answer] * len(self.validation), time.perf_counter() - started, 0, about
        )

    def _answers(self, scores: Array) -> list[Any]:
        return Comparison(self.problem, self.validation).nested_answers(Scored("", scores, 0, 0))

    def bag_of_words(self) -> Steps[Baseline]:
        (scores, size), seconds = yield from timed(word_scores(self.problem, self.training, self.validation))
        return self._baseline(
            "bag-of-words", self._answers(scores), seconds, size, "TF-IDF of words and word pairs"
        )

    def zero_shot(self, model: Model) -> Steps[Baseline | None]:
        labels = self.problem.labels
        if isinstance(self.problem, Number):
            return None
        if self.training[0].pair is not None or not all(any(map(str.isalpha, each)) for each in labels):
            why = (
                "it reads single texts"
                if self.training[0].pair is not None
                else "a label has no name in words"
            )
            yield Notice(f"There is no zero-shot baseline, since {why}.", warning=False)
            return None
        entails = zero_shot.entailment_class(model) is not None
        method = zero_shot.by_entailment if entails else zero_shot.by_similarity
        scores, seconds = yield from timed(method(model, [each.text for each in self.validation], labels))
        about = f"The label's name, by {'entailment' if entails else 'similarity'} in {model.name}"
        return self._baseline("zero-shot", self._answers(scores), seconds, frozen.weight_bytes(model), about)

    def frozen(self, checkpoint: Checkpoint, device: torch.device) -> Steps[tuple[Baseline, Frozen]]:
        (scores, found), seconds = yield from timed(self._fit_frozen(checkpoint, device))
        answers, model = self._answers(scores), found.task.model
        if isinstance(self.problem, SeveralLabels):
            found.task.remember(THRESHOLD_KEY, self.problem.threshold(scores, self.validation))
        if isinstance(self.problem, OneClass):
            targets = self.problem.targets(self.validation)
            if (known := targets >= 0).sum() >= FEWEST_TO_CALIBRATE:
                temperature = fit_temperature(scores[known], targets[known].tolist())
                found.task.remember(TEMPERATURE_KEY, round(temperature, 4))
        about = f"A linear model on the {frozen.vector_of(model)} of {model.name}"
        return self._baseline("frozen", answers, seconds, frozen.weight_bytes(model), about), found._replace(
            answers=answers
        )

    def _fit_frozen(self, checkpoint: Checkpoint, device: torch.device) -> Steps[tuple[Array, Frozen]]:
        yield Progress(f"Loading {checkpoint.name}")
        task = frozen.frozen_task(self._spec, checkpoint, self.problem.labels, self.training, device)
        known = yield from frozen.vectors_of(task, self.training, "The training data")
        held = yield from frozen.vectors_of(task, self.validation, "The validation data")
        scores = (yield from frozen.fit_head(task.model, self.problem, known, self.training))(held)
        return scores, Frozen(task, self.problem.loss(scores, self.validation), known, held)

    def trained(self, model: Model, seconds: float | None) -> Steps[Baseline]:
        task, options = trained_task(model, self._spec)
        outcomes = yield from task.answer(self.validation, options, "The validation data")
        answers = list(map(self.problem.answer_in, outcomes))
        return self._baseline("fine-tuned", answers, seconds, frozen.weight_bytes(model), model.name)

    def curve(self, found: Frozen, seed: int) -> Steps[tuple[list[CurvePoint], tuple[float, float] | None]]:
        """The learning curve, on a half, a quarter and so on of each class; and the last gain's interval."""
        count, generator, problem = len(self.training), random.Random(seed), self.problem
        draws = [defaultdict[str, list[int]](list) for _ in range(_DRAWS)]
        for by_class in draws:
            for index in generator.sample(range(count), count):
                by_class[self._spec.form.stratum(self.training[index])].append(index)
        uses = sum(len(labels_of(each)) for each in self.training) / len(problem.labels)
        truth, gain = list(map(problem.truth, self.validation)), None
        points = [CurvePoint(count, uses, problem.score(truth, found.answers))]
        for halvings in range(1, _CURVE_POINTS):
            parts = [
                [at for own in by_class.values() for at in own[: math.ceil(len(own) / 2**halvings)]]
                for by_class in draws
            ]
            if not 4 <= (size := len(parts[0])) <= 0.75 * points[0].examples:
                break
            answers = []
            for kept in parts:
                examples = [self.training[at] for at in kept]
                fitted = yield from frozen.fit_to_vectors(problem, found.training[kept], examples)
                answers.append(self._answers(fitted(found.validation)))
            score = fmean(problem.score(truth, each) for each in answers)
            points.insert(0, CurvePoint(size, uses * size / count, score))
            if halvings == 1 and len(truth) >= _FEWEST_TO_JUDGE:
                gain = yield from self._gain(truth, answers, found.answers, generator)
        return points, gain

    def _gain(
        self,
        truth: Sequence[Any],
        before: Sequence[Sequence[Any]],
        after: Sequence[Any],
        generator: random.Random,
    ) -> Steps[tuple[float, float]]:
        """A paired bootstrap, which draws the validation examples and one of the fits `before`."""
        gains = []
        for number in range(_RESAMPLES):
            if number % 20 == 0:
                yield Progress("Resampling", number, _RESAMPLES)
            drawn = itemgetter(*generator.choices(range(len(truth)), k=len(truth)))
            old, new = (
                self.problem.score(drawn(truth), drawn(each)) for each in (generator.choice(before), after)
            )
            gains.append(new - old)
        low, high = np.quantile(gains, [0.025, 0.975]).tolist()
        return low, high
