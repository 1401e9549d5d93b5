"""How much a text shares with a reference: BLEU and chrF from sacreBLEU, and ROUGE for any script."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from core.evaluation.scores import f_score
from core.text.ngrams import ngrams
from core.text.words import bare_words


def rouge(output: str, reference: str) -> dict[str, float]:
    ours, theirs = bare_words(output.lower()), bare_words(reference.lower())
    scores = {}
    for size in (1, 2):
        first, second = Counter(ngrams(ours, size)), Counter(ngrams(theirs, size))
        scores[f"rouge{size}"] = f_score((first & second).total(), first.total(), second.total())
    return scores | {"rougeL": f_score(_longest_common_subsequence(ours, theirs), len(ours), len(theirs))}


def _longest_common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    lengths = [0] * (len(second) + 1)
    for word in first:
        previous = list(lengths)
        for index, other in enumerate(second):
            lengths[index + 1] = (
                previous[index] + 1 if word == other else max(previous[index + 1], lengths[index])
            )
    return lengths[-1]


def sentence_chrf(output: str, reference: str) -> float:
    from sacrebleu.metrics.chrf import CHRF

    return float(CHRF().sentence_score(output, [reference]).score)


def overlap_scores(outputs: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    each = [rouge(*pair) for pair in zip(outputs, references, strict=True)]
    return {
        "chrf": CHRF().corpus_score(outputs, [references]).score,
        "bleu": BLEU(force=True).corpus_score(outputs, [references]).score,
        **{name: fmean(scores[name] for scores in each) for name in each[0]},
    }
