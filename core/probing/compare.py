"""Puts the same masks to several models. Their tokenizers differ, so whole words are masked."""

from collections.abc import Sequence
from dataclasses import replace

from core.jobs.events import Job, Notice
from core.models.model import Model
from core.probing.passage import Passage
from core.probing.reading import filler_of, mention_window, read_one_mask
from core.probing.results import Compared
from core.text.corruption import Shown
from core.text.tokens import Span
from core.text.words import pieces_of, word_spans


def compare(model: Model, others: Sequence[Model], passage: Passage, mask: int = 0, top: int = 5) -> Job:
    first, _, masked_gap = yield from read_one_mask(model, passage, mask)
    fillers = [first]
    for other in others:
        fillers.append((yield from filler_of(other)))
    clozes = [filler.read(passage) for filler in fillers]
    words = word_spans(passage.text, *(cloze.tokens for cloze in clozes))
    members = [pieces_of(words, cloze.tokens) for cloze in clozes]
    pieces = tuple(
        tuple(tuple(cloze.tokens[position].label for position in positions) for positions in by_word)
        for cloze, by_word in zip(clozes, members, strict=True)
    )
    blanks = {blank.position for blank in clozes[0].blanks}
    masked = [word for word, positions in zip(words, members[0], strict=True) if blanks & set(positions)]
    gaps = _joined(passage.text, masked) if any(filler.fills_spans for filler in fillers) else masked

    if any(each.shown is not Shown.MASK for each in passage.hidden):
        yield Notice("To compare models, the kept and the random tokens are masked like the others.")
    whole_words = replace(passage, hidden=()).hiding(*gaps)
    chosen = next(gap for gap in reversed(gaps) if gap[0] <= masked_gap.span[0])
    names = tuple(filler.model.name for filler in fillers)
    result = Compared(passage, tuple(words), pieces, tuple(gaps), chosen, names)
    for filler in fillers:
        cloze = filler.read(whole_words)
        yield from mention_window(filler.model, cloze)
        gap = cloze.gap_over(chosen)
        found = (yield from filler.fill(cloze, [gap], top))[0] if gap else None
        result = replace(result, masks=(*result.masks, found))
        yield result


def _joined(text: str, words: Sequence[Span]) -> list[Span]:
    """To T5, neighbouring masks are one span."""
    spans: list[Span] = []
    for start, end in words:
        if spans and not text[spans[-1][1] : start].strip(" "):
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
    return spans
