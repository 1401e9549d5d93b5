"""How a text file marks its paragraphs and documents, and reading it accordingly."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, pairwise, takewhile
from statistics import fmean, median
from typing import NamedTuple

import sentencex

from core.data.forms.plain import from_wikitext

# What begins a document
DIVISIONS = {
    "auto": "detected for each file",
    "headings": "a chapter or title",
    "file": "a file",
    "blank": "an empty line",
    "line": "every line",
}
_ARTICLE = re.compile(r" ?= [^=].* = ?$")
_SECTION = re.compile(r"^ ?(?:= )+(.*?)(?: =)+ ?$")
_NUMBER = (
    r"\d+|[IVXLC]+|(?=[A-Z])(?i:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_HEADING = re.compile(
    rf"\s*(?:CHAPTER|Chapter|BOOK|Book|PART|Part|ACT|Act) (?:{_NUMBER})\b(?! [a-z])|\s*[IVXL]+\.\s*$|# \S"
)
_SEPARATOR = re.compile(r"\s*(?:<\|endoftext\|>|<doc(?: [^>]*)?>|</doc>)\s*$")  # GPT's, and WikiExtractor's
_UNSPACED = "\u3001-\u30ff\u4e00-\u9fff\uff01-\uff60"  # Chinese and Japanese
# A line break that does not stand for a space
_SEAM = re.compile(rf"(?<=\w-) *\n\s*(?=\w)|(?<=[{_UNSPACED}]) *\n\s*(?=[{_UNSPACED}])")
_BOOK_START = re.compile(r"\*\*\* ?START OF TH(?:IS|E) PROJECT GUTENBERG")
_BOOK_END = re.compile(r"(?:\*\*\* ?)?end of (?:th(?:is|e) )?project gutenberg", re.IGNORECASE)
_FINISHED = re.compile(r"[.!?。！？।؟…][\"'’”»)\]]*\s*$")
_LONGEST = 3000  # characters of a paragraph; a longer one is divided, at a sentence's end if it has one
_PARTS = re.compile(
    "|".join(f".{{1,{_LONGEST}}}{end}" for end in (r"\Z", "(?:[.!?](?= )|[。！？।])", "(?= )", ""))
)


class Paragraph(NamedTuple):
    text: str
    opens: bool  # whether it is the first of a document


def sentences_of(text: str) -> list[str]:
    return [sentence for each in sentencex.segment("en", text) if (sentence := each.strip())]


@dataclass(frozen=True)
class Layout:
    division: str
    wrapped: bool = False  # a line break within a paragraph is only a space
    wikitext: bool = False
    gutenberg: bool = False
    separators: bool = False
    column: str | None = None  # of a file of records

    def describe(self) -> str:
        if self.column:
            return f"each text in “{self.column}” is a document"
        facts = [f"{DIVISIONS[self.division]} begins a document"]
        facts += ["so does a line of <|endoftext|> or <doc>"] * self.separators
        facts += ["lines are hard-wrapped"] * self.wrapped
        facts += ["it is WikiText, so <unk> is the unknown token and @-@ is undone"] * self.wikitext
        facts += ["Project Gutenberg's header and licence are left out"] * self.gutenberg
        return "; ".join(facts)

    def paragraphs(self, lines: Iterable[str]) -> Iterator[Paragraph]:
        opens = True
        for text, starts in self._blocks(_book(lines) if self.gutenberg else lines):
            opens |= starts
            if self.wikitext:
                text = from_wikitext(_SECTION.sub(r"\1", text.rstrip("\n")))
            if self.wrapped:
                text = _SEAM.sub("", text)
            for part in _PARTS.findall(" ".join(text.split())):
                if part.strip():
                    yield Paragraph(part.strip(), opens)
                    opens = False

    def _blocks(self, lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
        block, opens, previous, in_code = "", False, "\n", False
        for line in lines:
            in_code ^= line.startswith("```")
            if self.separators and _SEPARATOR.match(line):
                line, starts = "\n", True
            elif in_code and self.division == "headings" and line.startswith("#"):
                starts = False
            else:
                starts = previous.endswith("\n") and self._starts_document(line, previous)
            if starts or line.isspace() or not self.wrapped or len(block) > 20 * _LONGEST:
                yield block, opens
                block, opens = "", starts
            block, previous = block + line, line
        yield block, opens

    def _starts_document(self, line: str, previous: str) -> bool:
        after_blank = previous.isspace()
        if self.division == "headings" and self.wikitext:
            return bool(_ARTICLE.match(line)) and after_blank
        if self.division == "headings":
            # Wrapping can bring “Chapter 3” to the start of a line in the middle of a sentence.
            return _is_heading(line) and (after_blank or not self.wrapped or bool(_FINISHED.search(previous)))
        return self.division == "line" or (self.division == "blank" and after_blank)


def _is_heading(line: str) -> bool:
    return len(line) < 100 and bool(_HEADING.match(line))


def _book(lines: Iterable[str]) -> Iterator[str]:
    inside = dropwhile(lambda line: not _BOOK_START.match(line), lines)
    next(inside, None)
    return takewhile(lambda line: not _BOOK_END.match(line), inside)


def detect_layout(head: Sequence[str], division: str, *, one_of_many: bool) -> Layout:
    """What divides the documents, guessed from a file's first lines."""
    gutenberg = any(map(_BOOK_START.match, head))
    head = list(_book(head)) if gutenberg else head
    filled = [line for line in head if not line.isspace()]
    wikitext = any(line.startswith(" = ") and _ARTICLE.match(line) for line in filled)
    blocks = sum(first.isspace() and not second.isspace() for first, second in pairwise(chain("\n", head)))
    wrapped = not wikitext and division != "line" and _is_wrapped(head, has_blanks=blocks > 1)
    separators = division == "auto" and any(map(_SEPARATOR.match, filled))
    if division == "auto":
        if wikitext:
            division = "headings"
        elif one_of_many or separators:
            division = "file"
        elif wrapped or sum(map(_is_heading, filled)) > 1 or not filled:
            division = "headings"
        elif blocks > 1:
            # An empty line after every line only spaces the text out.
            division = "blank" if len(filled) >= 2 * blocks else "headings"
        else:
            several = median(len(sentences_of(line[:_LONGEST])) for line in filled[:200]) > 1
            division = "line" if several else "headings"
    return Layout(division, wrapped, wikitext, gutenberg, separators)


def _is_wrapped(head: Sequence[str], *, has_blanks: bool) -> bool:
    continued = [first for first, second in pairwise(head) if not first.isspace() and not second.isspace()]
    if not continued:
        return False
    widths = sorted(map(len, continued))
    widest = widths[len(widths) * 19 // 20]
    broken_off = fmean(not _FINISHED.search(each) for each in continued)
    return widest <= 125 and broken_off > 0.5 and (has_blanks or median(widths) >= 0.8 * widest)
