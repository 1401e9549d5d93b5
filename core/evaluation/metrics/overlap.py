"""How much a text shares with its references: BLEU and chrF from sacreBLEU, and ROUGE."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean
from typing import Any

import numpy as np
import regex

from core.evaluation.comparison import Comparison, one_line
from core.evaluation.metrics.definitions import METRICS, Measure, Measured, Total, Values
from core.evaluation.metrics.rouge import rouge
from core.jobs.events import Job, Notice, Progress, Steps
from core.jobs.wording import counted, listed

_CHUNK = 25  # items
_UNSPACED = r"[\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def sentence_chrf(output: str, references: Sequence[str]) -> float:
    from sacrebleu.metrics.chrf import CHRF

    return float(CHRF().sentence_score(output, references).score)


def overlap_scores(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Each output has one reference or more."""
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    each = [rouge(output, *own) for output, own in zip(outputs, references, strict=True)]
    streams = list(zip_longest(*references))
    return {
        "chrf": CHRF().corpus_score(outputs, streams).score,
        "bleu": BLEU(force=True).corpus_score(outputs, streams).score,
        **{name: fmean(scores[name] for scores in each) for name in each[0]},
    }


def bleu_tokenizer(texts: Sequence[str]) -> str:
    """sacreBLEU's usual one splits at spaces, which some scripts do not have."""
    sample = "".join(texts[:: max(1, len(texts) // 200)])
    letters, han, others = (len(regex.findall(kind, sample)) for kind in (r"\p{L}", r"\p{Han}", _UNSPACED))
    if han + others <= letters / 3:
        return "13a"
    return "char" if others > han / 10 else "zh"


@dataclass(frozen=True)
class SacreScore(Total):
    metric: str
    effective_order: bool = False

    def __call__(self, sums: Values) -> Values:
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.metrics.chrf import CHRF

        scorer = (
            BLEU(tokenize="none", effective_order=self.effective_order) if self.metric == "bleu" else CHRF()
        )
        return np.array([scorer._compute_score_from_stats(row).score for row in sums.astype(int).tolist()])


def _has_loose_accents(texts: Iterable[str | None]) -> bool:
    return not all(unicodedata.is_normalized("NFC", text or "") for text in texts)


def _check(comparison: Comparison) -> Steps[None]:
    if lacking := [number for number, item in enumerate(comparison.items, 1) if not item.references]:
        yield Notice(
            f"Metrics that need a reference leave out {counted(len(lacking), 'item')} with none (number "
            f"{listed(lacking)})."
        )
    loose = _has_loose_accents(text for item in comparison.items for text in item.references)
    for system, outputs in comparison.outputs.items():
        if any(text and not text.isascii() for text in outputs) and _has_loose_accents(outputs) != loose:
            yield Notice(
                f"{system} and the references store accented letters in different ways, so BLEU and chrF may "
                "miss words that look the same. Save both in Unicode's form NFC."
            )
        if empty := [
            number for number, text in enumerate(outputs, 1) if text is not None and not text.strip()
        ]:
            yield Notice(
                f"{system} has {counted(len(empty), 'empty output')}, scored as zero (number "
                f"{listed(empty)})."
            )


def _report_sacrebleus_own(
    comparison: Comparison, references: Sequence[Sequence[str]], tokenizer: str
) -> Job:
    from sacrebleu.metrics.bleu import BLEU

    streams, figures = list(zip_longest(*references, fillvalue="")), []
    for system, outputs in comparison.outputs.items():
        yield Progress("Counting overlap")
        bleu = BLEU(force=True, tokenize=tokenizer).corpus_score(
            [one_line(text or "") for text in outputs], streams
        )
        figures.append(f"{bleu.score:.2f} for {system}")
    yield Notice(f"sacreBLEU counts an empty reference too, and so gives BLEU {listed(figures)}.", False)


def measure_overlap(comparison: Comparison) -> Job:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    # One line each, as in the files that sacreBLEU's own command reads
    references = [[one_line(text) for text in item.references] for item in comparison.items]
    if not any(references):
        return
    yield from _check(comparison)
    tokenizer = bleu_tokenizer([texts[0] for texts in references if texts])
    if tokenizer != "13a":
        yield Notice(
            f"This script has no spaces, so BLEU splits it with sacreBLEU's “{tokenizer}” tokenizer.", False
        )
    # A sentence's BLEU leaves out the orders that it is too short to have.
    is_one = len(references) == 1
    whole = BLEU(force=True, tokenize=tokenizer, effective_order=is_one)
    scorers: dict[str, Any] = {"bleu": whole, "chrf": CHRF()}
    measures: dict[str, dict[str, Measure]] = {}
    for done, (system, outputs) in enumerate(comparison.outputs.items()):
        scored = [index for index, text in enumerate(outputs) if text is not None and references[index]]
        widths = {"bleu": 10, "chrf": 18, "rouge": 3}
        found = {name: np.full((len(outputs), width), np.nan) for name, width in widths.items()}
        for start in range(0, len(scored), _CHUNK):
            yield Progress(
                "Counting overlap", done * len(outputs) + start, len(comparison.outputs) * len(outputs)
            )
            chunk = scored[start : start + _CHUNK]
            ours = [one_line(outputs[index] or "") for index in chunk]
            theirs = [references[index] for index in chunk]
            for name, scorer in scorers.items():
                found[name][chunk] = scorer._extract_corpus_statistics(ours, list(zip_longest(*theirs)))
            found["rouge"][chunk] = [
                list(rouge(text, *own).values()) for text, own in zip(ours, theirs, strict=True)
            ]
        measures[system] = {
            "bleu": Measure.of(found["bleu"], SacreScore("bleu", is_one), SacreScore("bleu", True)),
            "chrf": Measure.of(found["chrf"], SacreScore("chrf")),
            **dict(zip(("rouge1", "rouge2", "rougeL"), map(Measure.mean_of, found["rouge"].T), strict=True)),
        }
        if len(references) > 1 and np.nansum(found["bleu"][:, 6]) and not np.nansum(found["bleu"][:, -1]):
            yield Notice(f"No output of {system} is four tokens long, so its BLEU is 0. Go by chrF.")
    counts = {len(texts) for texts in references if texts}
    signatures = {}
    for name, scorer in scorers.items():
        scorer.num_refs = counts.copy().pop() if len(counts) == 1 else -1  # it has only seen the last chunk
        signatures[name] = f"sacreBLEU {scorer.get_signature()}"
    if not all(references):
        # sacreBLEU scores an output against an empty reference, so this figure must not pass for its own.
        scope = f"{sum(map(bool, references)):,} of {len(references):,} items, those with a reference"
        signatures = dict.fromkeys(signatures, f"Clozelab's own figure, on {scope}")
        yield from _report_sacrebleus_own(comparison, references, tokenizer)
    for name in next(iter(measures.values())):
        yield Measured(
            METRICS[name],
            {system: own[name] for system, own in measures.items()},
            signatures.get(name, "Mean F1 against the best reference, in lower case, with no stemming"),
        )
