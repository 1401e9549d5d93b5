"""The jobs that use a trained classifier: on a labelled file, and on one text."""

import math

from core.data.examples import Example, read_examples
from core.data.labels import match_labels
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Steps
from core.models.model import Model
from core.models.shared import shared_model
from core.tasks.classification import PAIRS_KEY, Classification
from core.tasks.requests import Classified, ClassifyRequest, Evaluated, EvaluateRequest
from core.tasks.task import predict_all, score_all


def evaluate(request: EvaluateRequest) -> Job:
    data = yield from read_examples(request.data, request.columns)
    model, task = (yield from _classifier(request.model, request.device)), Classification()
    yield from _check_pairing(model, pairs=bool(data.columns.pair))
    classes = yield from match_labels(list(data.label_counts), model.config.labels)
    items = yield from task.encode(model, data.examples, classes, model.config.max_tokens, data.path.name)
    scores = yield from score_all(model, task, items, "Evaluating")
    _check_finite(model, scores.loss)
    yield Evaluated(len(items), scores.loss, scores.metrics)


def classify(request: ClassifyRequest) -> Job:
    model, task = (yield from _classifier(request.model, request.device)), Classification()
    yield from _check_pairing(model, pairs=request.pair is not None)
    example = Example(request.text, "", request.pair)
    items = yield from task.encode(model, [example], {}, model.config.max_tokens, model.name)
    (row,) = yield from predict_all(model, task, items, "Classifying")
    _check_finite(model, max(row))
    yield Classified(tuple(zip(model.config.labels, map(math.exp, row), strict=True)))


def _classifier(name: str, device: str) -> Steps[Model]:
    model = yield from shared_model(name, device)
    model.head(Classification.head)
    if len(model.config.labels) < 2:
        raise ClozelabError(f"{model.name} gives one score, not class probabilities. Choose a classifier.")
    return model


def _check_pairing(model: Model, *, pairs: bool) -> Job:
    if model.config.stored.get(PAIRS_KEY, pairs) != pairs:
        trained, given = ("single texts", "pairs") if pairs else ("pairs of texts", "single ones")
        yield Notice(f"{model.name} was trained on {trained}, so its answers for {given} mean little.")


def _check_finite(model: Model, value: float) -> None:
    if not math.isfinite(value):
        raise model.damaged()
