"""Between words and the tokens in a gap, both ways."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from core.jobs.errors import ClozelabError
from core.probing.cloze import Cloze, Gap, read_cloze
from core.probing.passage import MASK
from core.probing.results import Prediction
from core.text.backend.tokenizer import Tokenizer
from core.text.spelling import Scheme
from core.text.tokens import Span


def filling(tokenizer: Tokenizer, ids: Sequence[int], text: str, span: Span) -> str | None:
    """The text to write for predicted tokens, leaving the user's spaces and capitals as they are."""
    spelled = _spelled(tokenizer, ids)
    if spelled is None:
        return None
    word, before, replaced = spelled.strip(), text[max(0, span[0] - 100) : span[0]], text[span[0] : span[1]]
    if replaced.startswith(MASK):
        capital = before.rstrip()[-1:] in ".!?" and not _is_lower_case(text)
    else:
        capital = replaced[:1].isupper()
    if capital and tokenizer.lowercases:
        word = word[0].upper() + word[1:]
    # A new word must not be glued to the one before. Scripts without capitals may also do without spaces.
    glued = (
        spelled[0] == " "
        and word[0].lower() != word[0].upper()
        and re.search(r"(\w|\[MASK\])\Z", before[-6:])
    )
    return f" {word}" if glued else word


@lru_cache(1)  # it is asked for each prediction of each mask
def _is_lower_case(text: str) -> bool:
    return text.replace(MASK, "").islower()


def _spelled(tokenizer: Tokenizer, ids: Sequence[int]) -> str | None:
    parts = list(map(tokenizer.spell, ids))
    try:
        spelled = b"".join(parts).decode()
    except UnicodeDecodeError:
        return None
    if tokenizer.scheme is Scheme.WORDPIECE:
        spelled = re.sub(r"(?<=\S) (?=[,.;:!?])", "", spelled)  # it keeps no record of spaces
    return spelled if all(parts) and spelled.strip() else None


def prediction(
    tokenizer: Tokenizer, cloze: Cloze, gap: Gap, ids: Sequence[int], log_probability: float, rank: int | None
) -> Prediction:
    spelled = _spelled(tokenizer, ids) if len(ids) > 1 or cloze.fills_spans else None
    return Prediction(
        tuple(ids),
        tuple(map(tokenizer.piece, ids)),
        spelled.strip() if spelled else " ".join(map(tokenizer.label, ids)),
        log_probability,
        rank,
        filling(tokenizer, ids, cloze.passage.text, gap.span),
    )


@dataclass(frozen=True)
class Placed:
    """A word as it is tokenized in a gap: its pieces replace the tokens `first` to `last` of the cloze."""

    pieces: list[int]
    first: int
    last: int


def place_word(tokenizer: Tokenizer, mask_id: int, cloze: Cloze, gap: Gap, word: str) -> Placed:
    word = " ".join(word.split())
    written = read_cloze(tokenizer, mask_id, cloze.passage.replacing((gap.span, word)))
    before = cloze.passage.text[max(0, gap.span[0] - 100) : gap.span[0]]
    start = gap.span[0] - before.endswith(" ")  # a lone space token before the word is part of its spelling
    end = gap.span[0] + len(word)
    inside = [token for token in written.tokens if word and token.overlaps((start, end))]
    pieces = [token.id for token in inside]
    if pieces and mask_id not in pieces and (inside[0].start < start or inside[-1].end > end):
        pieces = _without_merging(tokenizer, before, word)
    if not pieces or mask_id in pieces:
        raise ClozelabError(f"The candidate “{word}” {'is a mask' if pieces else 'has no tokens'}.")
    replaced = [index for index, token in enumerate(cloze.tokens) if token.overlaps((start, gap.span[1]))]
    return Placed(pieces, replaced[0], replaced[-1])


def _without_merging(tokenizer: Tokenizer, before: str, word: str) -> list[int]:
    """In "walk[MASK]", `ed` is scored after "walk" as a prediction is, and not as the token "walked"."""
    start = len(before) - before.endswith(" ")
    tokens = [token for token in tokenizer.encode(before + word) if token.end > start]
    if tokens and tokens[0].start >= start:
        return [token.id for token in tokens]
    ending = word.partition(" ")[0]
    later = [token.id for token in tokens if token.start >= len(before) + len(ending)]
    return tokenizer.continuation_ids(ending) + later
