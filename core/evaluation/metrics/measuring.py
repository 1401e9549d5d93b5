"""Measures a whole comparison, and explains a single item."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.evaluation.comparison import Comparison, Item
from core.evaluation.metrics.definitions import MODEL_BASED, Judges, Measured
from core.evaluation.metrics.diversity import measure_diversity
from core.evaluation.metrics.explanations import Alignment, Explained, Explanation
from core.evaluation.metrics.overlap import measure_overlap
from core.evaluation.metrics.rouge import matching_spans, rouge, words_of
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, quietly

_MOST_CELLS = 4_000_000


def measure(comparison: Comparison, judges: Judges, *, overlap: bool = True, diversity: bool = True) -> Job:
    if overlap:
        yield from measure_overlap(comparison)
    if diversity:
        yield from measure_diversity(comparison)
    # These import torch, which the counted metrics do not wait for.
    if (judges.bertscore or judges.similarity) and any(item.references for item in comparison.items):
        from core.evaluation.metrics.embeddings import measure_bertscore, measure_similarity

        if judges.bertscore:
            yield from measure_bertscore(comparison, judges)
        if judges.similarity:
            yield from measure_similarity(comparison, judges)
    if judges.perplexity:
        from core.evaluation.metrics.perplexity import measure_perplexity

        yield from measure_perplexity(comparison, judges)


def explain(item: Item, outputs: Sequence[str], judges: Judges, size: int = 1) -> Job:
    comparison = Comparison("", [item], {str(index): [text] for index, text in enumerate(outputs)})
    values: list[dict[str, float]] = [{} for _ in outputs]
    parts = [quietly(measure_overlap(comparison))]
    parts += [measure(comparison, judges.only(name), overlap=False, diversity=False) for name in MODEL_BASED]
    for part in parts:
        try:
            for event in part:
                if not isinstance(event, Measured):
                    yield event
                    continue
                for own, found in zip(values, event.by_system.values(), strict=True):
                    own[event.metric.key] = float(found.each[0])
        except ClozelabError as error:  # one unsuitable model should not hide the other metrics
            yield Notice(str(error))
    if "bertscore" not in values[0]:
        judges = replace(judges, bertscore="")
    explanations = []
    for text, own in zip(outputs, values, strict=True):
        if judges.bertscore:
            from core.evaluation.metrics.embeddings import align

            alignment = yield from align(text, item.references, judges)
        else:
            alignment = _equal_words(text, item.references)
        spans = [matching_spans(each, [text], size) for each in item.references]
        explanations.append(Explanation(own, matching_spans(text, item.references, size), spans, alignment))
    yield Explained(tuple(explanations))


def _equal_words(output: str, references: tuple[str, ...]) -> Alignment | None:
    closest = max(references, key=lambda each: rouge(output, each)["rouge1"], default="")
    ours, theirs = words_of(output), words_of(closest)
    if not 0 < len(ours) * len(theirs) <= _MOST_CELLS:
        return None
    return Alignment((np.array(ours)[:, None] == np.array(theirs)).astype(np.float32), ours, theirs)
