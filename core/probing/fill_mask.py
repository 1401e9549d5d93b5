"""The jobs that predict masks: all of them, the user's candidates for one, and one from each side."""

from dataclasses import replace

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress
from core.models.shared import speed_up
from core.probing.opening import open_cloze, open_filler, open_mask
from core.probing.requests import CandidatesRequest, FillMaskRequest, OneMaskRequest, PassageRequest
from core.probing.results import SIDES, CandidatesScored, MaskResult, MasksFilled, SidesCompared

MOST_MASKS = 500  # where each takes passes of its own over the text


def read_passage(request: PassageRequest) -> Job:
    filler = yield from open_filler(request.model, request.compute)
    yield filler.read(request.passage)


def fill_mask(request: FillMaskRequest) -> Job:
    filler, cloze = yield from open_cloze(request)
    if (request.joint or request.candidates) and len(cloze.masks) > MOST_MASKS:
        work = "Filling jointly" if request.joint else "Scoring candidates"
        raise ClozelabError(
            f"{work} takes at most {MOST_MASKS:,} masks, and the text has {len(cloze.masks):,}. Use a part "
            "of it."
        )
    if request.joint and cloze.blanks:
        yield (yield from filler.fill_jointly(cloze, request.top))
        return
    results: list[MaskResult] = []
    for result in (yield from filler.fill(cloze, cloze.masks, request.top)):
        scores = []
        for word in request.candidates:
            yield Progress("Scoring candidates", len(results), len(cloze.masks))
            scores.append((yield from filler.score(cloze, result.gap, word)))
        results.append(replace(result, candidates=tuple(scores)))
    yield MasksFilled(cloze, tuple(results))
    if request.then_pack:
        yield from speed_up(filler.model, request.compute)


def rank_candidates(request: CandidatesRequest) -> Job:
    filler, cloze, mask = yield from open_mask(request)
    # A candidate takes the place of a whole word or dragged span, however little of it was masked.
    spans = (*cloze.passage.hidden_spans, *(() if cloze.fills_spans else cloze.words))
    around = [span for span in spans if span[0] < mask.span[1] and mask.span[0] < span[1]] or [mask.span]
    start, end = min(span[0] for span in around), max(span[1] for span in around)
    inside = [word for word in cloze.words if word[0] < end and start < word[1]]
    whole = (inside[0][0], inside[-1][1]) if inside else mask.span
    cloze = filler.read(cloze.passage.hiding(whole))
    gap = cloze.gap_over(whole) or mask
    words = list(request.candidates)
    if not gap.typed:
        words.append(" ".join(cloze.passage.text[slice(*gap.span)].split()))
    scores = []
    for word in dict.fromkeys(filter(None, words)):
        scores.append((yield from filler.score(cloze, gap, word)))
    yield CandidatesScored(
        request.passage, gap, tuple(sorted(scores, key=lambda score: -score.log_probability))
    )


def compare_sides(request: OneMaskRequest) -> Job:
    filler, cloze, gap = yield from open_mask(request)
    results: list[MaskResult] = []
    for side in SIDES:
        results += yield from filler.fill(cloze, [gap], request.top, side)
    yield SidesCompared(cloze, tuple(results))
