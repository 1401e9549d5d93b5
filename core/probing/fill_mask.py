"""The jobs that predict masks: all of them, the user's candidates for one, and one from each side."""

from dataclasses import replace

from core.jobs.events import Job
from core.probing.opening import open_cloze, open_filler, open_mask
from core.probing.requests import CandidatesRequest, FillMaskRequest, OneMaskRequest, PassageRequest
from core.probing.results import SIDES, CandidatesScored, MaskResult, MasksFilled, SidesCompared


def read_passage(request: PassageRequest) -> Job:
    filler = yield from open_filler(request.model, request.device)
    yield filler.read(request.passage)


def fill_mask(request: FillMaskRequest) -> Job:
    filler, cloze = yield from open_cloze(request)
    if request.joint and cloze.blanks:
        yield (yield from filler.fill_jointly(cloze, request.top))
        return
    results = []
    for result in (yield from filler.fill(cloze, cloze.masks, request.top)):
        scores = []
        for word in request.candidates:
            scores.append((yield from filler.score(cloze, result.gap, word)))
        results.append(replace(result, candidates=tuple(scores)))
    yield MasksFilled(cloze, tuple(results))


def rank_candidates(request: CandidatesRequest) -> Job:
    filler, cloze, mask = yield from open_mask(request)
    # A candidate takes the place of a masked word, however many pieces that had.
    gap = next(each for each in cloze.word_gaps() if mask.positions[0] in each.positions)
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
