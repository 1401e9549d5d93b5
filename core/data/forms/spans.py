"""Entities given as character spans of a text, turned into a tag for each word."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from core.data.words import split_words

_STARTS = ("start", "start_offset", "startOffset", "start_char", "start_pos", "begin", "BeginOffset")
_ENDS = ("end", "end_offset", "endOffset", "end_char", "end_pos", "EndOffset")
_KINDS = ("label", "labels", "entity_group", "entity_type", "entity", "type", "Type", "tag", "category")
_QUOTES = ("text", "Text", "word", "mention")
# What was done to a sentence's spans, worded to follow “In 3 rows,”
MOVED = "a span's offsets did not match its text, and it was moved to where that text stands"
CUT = "a span begins or ends inside a word, and the whole word was tagged"
OVERLAP = "spans overlap, and only the longest of them was kept"


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    quote: str = ""  # the text that it is said to cover


class Tagged(NamedTuple):
    words: tuple[str, ...]
    tags: tuple[str, ...]
    repairs: frozenset[str]


def spans_of(value: Any) -> list[Span] | None:
    """From `[0, 3, "PER"]` or `{"start": 0, "end": 3, "label": "PER"}`. None if it is no list of spans."""
    if isinstance(value, dict):
        value = value.get("entities")
    spans = [_span(each) for each in value] if isinstance(value, list) else [None]
    return None if None in spans else [span for span in spans if span]


def _span(item: Any) -> Span | None:
    if isinstance(item, dict):
        item = [
            next((item[key] for key in keys if key in item), None)
            for keys in (_STARTS, _ENDS, _KINDS, _QUOTES)
        ]
    if not isinstance(item, list) or len(item) not in (3, 4):
        return None
    start, end, kind, quote = (*item, None)[:4]
    kind = kind[0] if isinstance(kind, list) and len(kind) == 1 else kind
    if (
        type(start) is not int
        or type(end) is not int
        or not isinstance(kind, str | int)
        or not str(kind).strip()
    ):
        return None
    return Span(start, end, str(kind).strip(), quote if isinstance(quote, str) else "")


def nearest(text: str, quote: str, start: int) -> tuple[int, int] | None:
    """Where `quote` stands nearest to `start`, since offsets are often a little out."""
    places = (text.find(quote, max(0, start)), text.rfind(quote, 0, max(0, start) + len(quote)))
    found = min((place for place in places if place >= 0), key=lambda place: abs(place - start), default=None)
    return None if found is None or not quote else (found, found + len(quote))


def tag_words(text: str, spans: Sequence[Span]) -> Tagged | Span:
    """The words with IOB2 tags; or a span that does not lie in the text."""
    places = split_words(text)
    starts, ends = [start for start, _ in places], [end for _, end in places]
    tags, repairs = ["O"] * len(places), set[str]()
    placed = _placed(text, spans, {*starts, *ends})
    repairs |= {MOVED} if placed != list(spans) else set()
    for span in sorted(set(placed), key=lambda each: (each.start - each.end, each)):
        first, last = bisect_right(ends, span.start), bisect_left(starts, span.end)
        if not 0 <= span.start < span.end <= len(text) or first >= last:
            return span
        if set(tags[first:last]) != {"O"}:
            repairs.add(OVERLAP)
            continue
        if starts[first] < span.start or span.end < ends[last - 1]:
            repairs.add(CUT)
        tags[first:last] = [f"B-{span.kind}", *[f"I-{span.kind}"] * (last - first - 1)]
    return Tagged(tuple(text[start:end] for start, end in places), tuple(tags), frozenset(repairs))


def _placed(text: str, spans: Sequence[Span], edges: set[int]) -> list[Span]:
    """Tools that run in a browser may count an emoji as two characters, and CRLF as one."""
    placed = []
    for span in spans:
        found = None if text[span.start : span.end] == span.quote else nearest(text, span.quote, span.start)
        placed.append(span._replace(start=found[0], end=found[1]) if found else span)
    if all({span.start, span.end} <= edges for span in placed) or max(text, default="") <= "\uffff":
        return placed
    by_unit = [at for at, letter in enumerate(text + " ") for _ in range(1 + (letter > "\uffff"))]
    if not all(0 <= span.start < span.end < len(by_unit) for span in spans):
        return placed
    moved = [span._replace(start=by_unit[span.start], end=by_unit[span.end]) for span in spans]
    return moved if all({span.start, span.end} <= edges for span in moved) else placed
