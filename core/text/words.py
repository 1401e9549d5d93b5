"""Words as people see them, which is what lets different tokenizers be lined up."""

from bisect import bisect_right
from collections.abc import Sequence

import regex

from core.data.words import LETTER
from core.text.tokens import Span, Token

_WORD = regex.compile(rf"(?:{LETTER})+(?:['’](?:{LETTER})+)*|(?=\S)\X")


def word_spans(text: str, *tokenizations: Sequence[Token]) -> list[Span]:
    """Words and punctuation marks, joined where a token reaches across two. No token is ever cut.

    A token that is only the space before a word is part of that word's spelling.
    """
    spans = [match.span() for match in _WORD.finditer(text)]
    spans += [(each.start, each.end) for tokens in tokenizations for each in tokens if each.start < each.end]
    words: list[Span] = []
    for start, end in sorted(spans):
        after_space = (
            words[-1:] == [(start - 1, start)] and text[start - 1] == " " and not text[start].isspace()
        )
        if after_space or (words and start < words[-1][1]):
            words[-1] = words[-1][0], max(end, words[-1][1])
        else:
            words.append((start, end))
    return words


def pieces_of(words: Sequence[Span], tokens: Sequence[Token]) -> list[list[int]]:
    """The positions of each word's tokens. A word that the tokenizer drops has none."""
    starts = [start for start, _ in words]
    pieces: list[list[int]] = [[] for _ in words]
    for position, token in enumerate(tokens):
        if words and not token.special:
            pieces[max(0, bisect_right(starts, token.start) - 1)].append(position)
    return pieces


def shown_text(text: str) -> str:
    """A word on one line. One that is only white space gets marks, or it could not be seen."""
    marked = text.replace("\n", "↵").replace("\t", "⇥")
    return marked.lstrip(" ") if text.strip() else regex.sub(r"\s", "␣", marked)
