"""A passage as one model reads it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from core.jobs.events import Event
from core.probing.passage import MASK, Hidden, Passage
from core.text.backend.tokenizer import Tokenizer
from core.text.corruption import Shown
from core.text.tokens import Span, Token
from core.text.words import word_spans

NO_MASK_TOKEN = 2**31 - 1  # marks a mask for a decoder, which has no token for it and never reads one


@dataclass(frozen=True)
class Blank:
    """One token to predict."""

    position: int  # among the tokens
    typed: bool  # written as [MASK], so nothing was there before
    shown: Shown
    stand_in: Token  # what the model sees there


@dataclass(frozen=True)
class Gap:
    """Neighbouring blanks that are filled as one."""

    positions: tuple[int, ...]
    span: Span
    typed: bool  # some part of it was typed, so it has no original


@dataclass(frozen=True)
class Cloze(Event):
    """A hidden token keeps its own id in `tokens`."""

    passage: Passage
    tokens: tuple[Token, ...]
    segments: tuple[int, ...]
    second_start: int | None  # the position where sentence B begins
    blanks: tuple[Blank, ...]
    words: tuple[Span, ...]
    fills_spans: bool  # neighbouring blanks are one mask, of any length
    left_only: bool = False  # a mask is predicted from the text before it

    @cached_property
    def input_ids(self) -> tuple[int, ...]:
        ids = [token.id for token in self.tokens]
        for blank in self.blanks:
            ids[blank.position] = blank.stand_in.id
        return tuple(ids)

    @cached_property
    def masks(self) -> list[Gap]:
        """The masks as the user counts them."""
        return self.gaps(lambda _before, _after: self.fills_spans)

    def gaps(self, joined: Callable[[Token, Token], bool]) -> list[Gap]:
        """The blanks, with those neighbours taken together for which `joined` holds."""
        groups: list[list[Blank]] = []
        for blank in self.blanks:
            position = blank.position
            follows = groups and groups[-1][-1].position == position - 1
            if follows and joined(self.tokens[position - 1], self.tokens[position]):
                groups[-1].append(blank)
            else:
                groups.append([blank])
        return list(map(self._gap_of, groups))

    def _gap_of(self, blanks: Sequence[Blank]) -> Gap:
        first, *others = (self.tokens[blank.position] for blank in blanks)
        # What is written in the gap must leave the user's space before it.
        start = (
            others[0].start if others and self.passage.text[first.start : first.end] == " " else first.start
        )
        span = start, (others or [first])[-1].end
        return Gap(tuple(blank.position for blank in blanks), span, any(blank.typed for blank in blanks))

    def word_of(self, token: Token) -> Span:
        return next(filter(token.overlaps, self.words), (token.start, token.end))

    def gap_over(self, span: Span) -> Gap | None:
        """The blanks within these characters, taken together."""
        gaps = self.gaps(
            lambda before, after: self.fills_spans or (before.overlaps(span) and after.overlaps(span))
        )
        return next((gap for gap in gaps if gap.span[0] < span[1] and span[0] < gap.span[1]), None)


def read_cloze(tokenizer: Tokenizer, mask_id: int | None, passage: Passage, *, spans: bool = False) -> Cloze:
    """With no `mask_id`, a typed `[MASK]` is text like any other."""
    first, *others = (_tokens(tokenizer, mask_id, passage.text, span) for span in passage.sentences)
    template, special = tokenizer.template, tokenizer.special_token
    tokens = [*map(special, template.opening), *first]
    tokens += map(special, template.between if others else template.closing)
    second_start = len(tokens) if others else None
    segments = [0] * len(tokens)
    for second in others:
        tokens += [*second, *map(special, template.pair_closing)]
        segments += [template.second_segment] * (len(tokens) - len(segments))
    blanks = () if mask_id is None else tuple(_blanks(tokenizer, mask_id, tokens, passage.hidden))
    words = tuple(word_spans(passage.text, tokens))
    return Cloze(
        passage, tuple(tokens), tuple(segments), second_start, blanks, words, spans, mask_id == NO_MASK_TOKEN
    )


def _mask_token(tokenizer: Tokenizer, mask_id: int) -> Token:
    return (
        Token(mask_id, MASK, special=True) if mask_id == NO_MASK_TOKEN else tokenizer.special_token(mask_id)
    )


def _tokens(tokenizer: Tokenizer, mask_id: int | None, text: str, span: Span) -> list[Token]:
    tokens, (start, end) = [], span
    if mask_id is not None:
        label = _mask_token(tokenizer, mask_id).label
        masks = re.compile("|".join(map(re.escape, (MASK, "<mask>", label))))
        for mask in masks.finditer(text, start, end):
            # The space before a mask belongs to the token that will fill it. A real mask token takes line
            # breaks too, as in `transformers`.
            before = text[start : mask.start()]
            tokens += tokenizer.encode(
                before.removesuffix(" ") if mask_id == NO_MASK_TOKEN else before.rstrip(), start
            )
            tokens.append(Token(mask_id, label, *mask.span()))
            start = mask.end()
    return tokens + tokenizer.encode(text[start:end], start)


def _blanks(
    tokenizer: Tokenizer, mask_id: int, tokens: Sequence[Token], hidden: Sequence[Hidden]
) -> list[Blank]:
    blanks, mask = [], _mask_token(tokenizer, mask_id)
    hidden = sorted(hidden)
    reaches = list(accumulate((each.span[1] for each in hidden), max))
    for position, token in enumerate(tokens):
        first = bisect_right(reaches, token.start)  # the first that ends after the token starts
        cover = hidden[first] if first < len(hidden) and token.overlaps(hidden[first].span) else None
        if token.id == mask_id:
            blanks.append(Blank(position, True, Shown.MASK, mask))
        elif cover and cover.shown is Shown.RANDOM:
            drawn = tokenizer.ordinary_ids[int(cover.draw * len(tokenizer.ordinary_ids))]
            blanks.append(Blank(position, False, cover.shown, Token(drawn, tokenizer.label(drawn))))
        elif cover:
            blanks.append(Blank(position, False, cover.shown, token if cover.shown is Shown.KEPT else mask))
    return blanks
