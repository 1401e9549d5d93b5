"""Scores for labels that the model knows only by their names."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from core.baselines.problems import Array
from core.data.examples import Example
from core.evaluation.metrics.embeddings import sentence_vectors
from core.jobs.events import Progress, Steps
from core.models.config import Head
from core.models.model import Model
from core.tasks.classification.task import Classification
from core.tasks.task import Options

_SHARPNESS = 10  # with it, a sigmoid spreads cosines from 0.2 to 0.8 over the thresholds that are tried


def in_words(label: str) -> str:
    """`card_arrival` and `cardArrival` are “card arrival”."""
    return " ".join(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", label).split())


def entailment_class(model: Model) -> int | None:
    names = [label.casefold() for label in model.config.labels] if Head.CLASSIFIER in model.heads else []
    return names.index("entailment") if "entailment" in names else None


def by_similarity(model: Model, texts: Sequence[str], labels: Sequence[str]) -> Steps[Array]:
    """[texts, labels], from the cosine of each text with each label's name."""
    vectors = (yield from sentence_vectors(model, [*texts, *map(in_words, labels)])).vectors
    own, names = functional.normalize(vectors, dim=1).split([len(texts), len(labels)])
    scores: Array = (_SHARPNESS * (own @ names.T - 0.5)).numpy()
    return scores


def by_entailment(model: Model, texts: Sequence[str], labels: Sequence[str]) -> Steps[Array]:
    """[texts, labels]: the log-odds that each text entails “This text is about LABEL.”"""
    task, entails, rows = Classification(model), entailment_class(model), []
    for done, text in enumerate(texts):
        pairs = [Example(text, pair=f"This text is about {in_words(label)}.") for label in labels]
        items = yield from task.items(pairs, [0] * len(pairs), Options(model.config.max_tokens), "Zero-shot")
        row = []
        for start in range(0, len(items), 16):
            yield Progress("Asking about each label", done, len(texts))
            with torch.inference_mode():
                row += task.outputs(items[start : start + 16]).softmax(1)[:, entails].logit(1e-7).tolist()
        rows.append(row)
    return np.array(rows)
