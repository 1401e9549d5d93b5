"""Turns a passage into a model's tokens, and a predicted token back into text."""

import re

from core.probing.passage import MASK, Passage
from core.probing.requests import Blank, Cloze
from core.text.tokenizer import Tokenizer
from core.text.tokens import Token


def read_cloze(tokenizer: Tokenizer, mask_id: int, passage: Passage) -> Cloze:
    inner = _tokens_with_masks(tokenizer, mask_id, passage.text)
    opening, closing = tokenizer.template.opening, tokenizer.template.closing
    tokens = (*map(tokenizer.special_token, opening), *inner, *map(tokenizer.special_token, closing))
    blanks = tuple(
        Blank(position, typed=token.id == mask_id)
        for position, token in enumerate(tokens)
        if token.id == mask_id or any(map(token.overlaps, passage.hidden))
    )
    return Cloze(passage, tokens, (0,) * len(tokens), blanks)


def _tokens_with_masks(tokenizer: Tokenizer, mask_id: int, text: str) -> list[Token]:
    pattern = "|".join(map(re.escape, (MASK, tokenizer.piece(mask_id))))
    tokens, start = [], 0
    for mask in re.finditer(pattern, text):
        # The space before a mask belongs to the token that will fill it.
        tokens += tokenizer.encode(text[start : mask.start()].rstrip(), start)
        tokens.append(Token(mask_id, tokenizer.piece(mask_id), *mask.span()))
        start = mask.end()
    return tokens + tokenizer.encode(text[start:], start)


def masked_ids(cloze: Cloze, mask_id: int) -> list[int]:
    ids = [token.id for token in cloze.tokens]
    for blank in cloze.blanks:
        ids[blank.position] = mask_id
    return ids


def filling(tokenizer: Tokenizer, token_id: int, text: str, place: Token) -> str | None:
    """The text to write for a prediction, leaving the user's spaces and capitals as they are."""
    try:
        spelled = tokenizer.spell(token_id).decode()
    except UnicodeDecodeError:
        return None
    word, before, replaced = spelled.strip(), text[: place.start], text[place.start : place.end]
    if not word:
        return None
    if replaced == MASK:
        capital = before.rstrip()[-1:] in ".!?" and not text.replace(MASK, "").islower()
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
