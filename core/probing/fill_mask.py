"""Predicts masks: all of them, the user's candidates for one, and one from each side."""

from collections.abc import Sequence
from dataclasses import replace

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress, Unavailable
from core.models.config import Kind
from core.models.model import Model
from core.probing.passage import Passage
from core.probing.reading import filler_of, read_masks, read_one_mask
from core.probing.results import SIDES, CandidatesScored, MaskResult, MasksFilled, SidesCompared

MOST_MASKS = 500  # for jobs that need forward passes for each mask


def read_passage(model: Model, passage: Passage) -> Job:
    filler = yield from filler_of(model)
    yield filler.read(passage)


def fill_mask(
    model: Model, passage: Passage, top: int = 5, candidates: Sequence[str] = (), *, joint: bool = False
) -> Job:
    filler, cloze = yield from read_masks(model, passage)
    if (joint or candidates) and len(cloze.masks) > MOST_MASKS:
        work = "Filling jointly" if joint else "Scoring candidates"
        raise ClozelabError(
            f"{work} takes at most {MOST_MASKS:,} masks, and the text has {len(cloze.masks):,}. Use a part "
            "of it."
        )
    if joint and cloze.blanks:
        yield (yield from filler.fill_jointly(cloze, top))
        return
    results: list[MaskResult] = []
    for result in (yield from filler.fill(cloze, cloze.masks, top)):
        scores = []
        for word in candidates:
            yield Progress("Scoring candidates", len(results), len(cloze.masks))
            scores.append((yield from filler.score(cloze, result.gap, word)))
        results.append(replace(result, candidates=tuple(scores)))
    yield MasksFilled(cloze, tuple(results))


def rank_candidates(model: Model, passage: Passage, candidates: Sequence[str], mask: int = 0) -> Job:
    filler, cloze, masked = yield from read_one_mask(model, passage, mask)
    # A candidate takes the place of a whole word or dragged span, however little of it was masked.
    spans = (*cloze.passage.hidden_spans, *(() if cloze.fills_spans else cloze.words))
    around = [span for span in spans if span[0] < masked.span[1] and masked.span[0] < span[1]] or [
        masked.span
    ]
    start, end = min(span[0] for span in around), max(span[1] for span in around)
    inside = [word for word in cloze.words if word[0] < end and start < word[1]]
    whole = (inside[0][0], inside[-1][1]) if inside else masked.span
    cloze = filler.read(cloze.passage.hiding(whole))
    gap = cloze.gap_over(whole) or masked
    words = list(candidates)
    if not gap.typed:
        words.append(" ".join(cloze.passage.text[slice(*gap.span)].split()))
    scores = []
    for word in dict.fromkeys(filter(None, words)):
        scores.append((yield from filler.score(cloze, gap, word)))
    yield CandidatesScored(passage, gap, tuple(sorted(scores, key=lambda score: -score.log_probability)))


def compare_sides(model: Model, passage: Passage, mask: int = 0, top: int = 5) -> Job:
    filler, cloze, gap = yield from read_one_mask(model, passage, mask)
    if model.config.kind is Kind.DECODER:
        yield Unavailable(f"{model.name} is a decoder, so it only ever sees the left. Choose an encoder.")
        return
    results: list[MaskResult] = []
    for side in SIDES:
        results += yield from filler.fill(cloze, [gap], top, side)
    yield SidesCompared(cloze, tuple(results))
