"""Scores the user's own words for a mask."""

from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.models.model import Model
from core.probing.cloze import masked_ids, read_cloze
from core.probing.queries import Query, answers, mask_id_of
from core.probing.requests import Blank, CandidateScore, Cloze


def score_candidate(model: Model, cloze: Cloze, blank: Blank, word: str) -> Steps[CandidateScore]:
    """log P(word), by the chain rule: each piece is predicted with the later ones still masked.

    Showing the later pieces would flatter long words, since `##raffe` all but gives away `gi`.
    """
    mask_id = mask_id_of(model)
    left, pieces, right, segments = _in_context(model, cloze, blank, word.strip())
    if not pieces:
        raise ClozelabError(f"The candidate “{word}” has no tokens.")
    if model.tokenizer.unknown_id in pieces:
        yield Notice(f"{model.name} cannot spell “{word}”, so it is scored as the unknown token.")
    queries = [
        Query(
            left + pieces[:known] + [mask_id] * (len(pieces) - known) + right, segments, [len(left) + known]
        )
        for known in range(len(pieces))
    ]
    scores: list[float] = []
    for batch in answers(model, queries):
        scores += [float(row[piece]) for row, piece in zip(batch, pieces[len(scores) :], strict=False)]
        yield Progress("Scoring candidates")
    return CandidateScore(word, tuple(map(model.tokenizer.piece, pieces)), sum(scores))


def _in_context(
    model: Model, cloze: Cloze, blank: Blank, word: str
) -> tuple[list[int], list[int], list[int], list[int]]:
    """The ids before the word, of the word as it is tokenized there, and after it; and all their segments."""
    mask_id, place = mask_id_of(model), cloze.tokens[blank.position]
    written = read_cloze(model.tokenizer, mask_id, cloze.passage.replacing((place.start, place.end), word))
    # A lone space token before the word is part of its spelling.
    start = place.start - cloze.passage.text[: place.start].endswith(" ")
    end = place.start + len(word)
    inside = [index for index, token in enumerate(written.tokens) if word and token.overlaps((start, end))]
    pieces = [written.tokens[index].id for index in inside]
    if inside and (written.tokens[inside[0]].start < start or written.tokens[inside[-1]].end > end):
        # The word merged with its neighbours, as "play" + "ing" does, so they are tokenized anew.
        around, first, last = written, inside[0], inside[-1]
    else:
        replaced = [index for index, token in enumerate(cloze.tokens) if token.overlaps((start, place.end))]
        around, first, last = cloze, replaced[0], replaced[-1]
    ids, segments = masked_ids(around, mask_id), list(around.segments)
    segments[first : last + 1] = [segments[first]] * len(pieces)
    return ids[:first], pieces, ids[last + 1 :], segments
