"""Masks each word in turn, and finds how probable the model thinks it."""

from dataclasses import replace

from core.jobs.events import Job, Progress, Unavailable, as_part_of
from core.models.model import Model
from core.probing.cloze import Gap
from core.probing.filler import original_ids
from core.probing.passage import Passage
from core.probing.reading import filler_of, mention_window
from core.probing.results import Surprise
from core.text.words import pieces_of

_TOKENS_AT_ONCE = 512  # read between two updates of the map


def surprise(model: Model, passage: Passage) -> Job:
    filler = yield from filler_of(model)
    cloze = filler.read(replace(passage, hidden=()))
    yield from mention_window(filler.model, cloze)
    typed = {blank.position for blank in cloze.blanks}
    words = [
        Gap(tuple(positions), span, typed=False)
        for span, positions in zip(cloze.words, pieces_of(cloze.words, cloze.tokens), strict=True)
        if positions and not typed.intersection(positions)
    ]
    unknown = frozenset(
        index for index, word in enumerate(words) if filler.tokenizer.unknown_id in original_ids(cloze, word)
    )
    if len(unknown) == len(words):
        yield Unavailable(f"This text has no word that {filler.model.name} can spell.")
        return
    result = Surprise(passage, tuple(word.span for word in words), (), unknown)
    yield result
    # The text is read once for each piece.
    tokens = sum(len(word.positions) for word in words) * min(len(cloze.tokens), model.config.max_tokens)
    at_once = max(1, _TOKENS_AT_ONCE * len(words) // tokens)
    for start in range(0, len(words), at_once):
        progress = Progress("Masking each word", start, len(words))
        scores = yield from as_part_of(progress, filler.score_words(cloze, words[start : start + at_once]))
        yield (result := replace(result, scores=(*result.scores, *scores)))
