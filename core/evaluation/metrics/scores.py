"""The metrics of regression, tagging and question answering."""

import re
import string
from collections import Counter
from collections.abc import Sequence

from core.data.labels.entities import entities

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def correlations(truth: Sequence[float], predicted: Sequence[float]) -> dict[str, float]:
    """Pearson's and Spearman's correlations. Both are 0 when either side is constant."""
    from scipy import stats

    if min(len(set(truth)), len(set(predicted))) < 2:
        return {"pearson": 0.0, "spearman": 0.0}
    return {
        "pearson": float(stats.pearsonr(truth, predicted)[0]),
        "spearman": float(stats.spearmanr(truth, predicted)[0]),
    }


def f_score(hits: float, predicted: float, expected: float) -> float:
    return 2 * hits / (predicted + expected) if hits else 0.0


def entity_scores(truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> dict[str, float]:
    """An entity is right only if its start, its end and its type all are."""
    expected, found = (
        {(number, *entity) for number, tags in enumerate(side) for entity in entities(tags)}
        for side in (truth, predicted)
    )
    hits = len(expected & found)
    return {
        "f1": f_score(hits, len(found), len(expected)),
        "precision": hits / max(1, len(found)),
        "recall": hits / max(1, len(expected)),
    }


def answer_scores(answer: str, accepted: Sequence[str]) -> tuple[float, float]:
    """SQuAD's exact match and F1 against the closest accepted answer. With none, only no answer is right."""
    given = _answer_words(answer)
    options = [words for words in map(_answer_words, accepted) if words] or [[]]
    overlaps = (f_score((Counter(given) & Counter(each)).total(), len(given), len(each)) for each in options)
    exact = float(given in options)
    return exact, max(exact, *overlaps)


def _answer_words(text: str) -> list[str]:
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()
