"""A text with masks, and the edits that the user makes to it."""

from dataclasses import dataclass, replace
from typing import Self

from core.text.tokens import Span, follow_edit

MASK = "[MASK]"


@dataclass(frozen=True)
class Passage:
    """A mask is either typed as `[MASK]`, or hides characters that stay in the text."""

    text: str
    hidden: tuple[Span, ...] = ()

    def edited(self, text: str) -> Self:
        return replace(self, text=text, hidden=follow_edit(self.hidden, self.text, text))

    def hiding(self, span: Span) -> Self:
        return replace(self, hidden=tuple(sorted({*self.hidden, span})))

    def revealing(self, span: Span) -> Self:
        """Unmask these characters; the rest of a longer masked span stays hidden."""
        parts = [
            part
            for start, end in self.hidden
            for part in ((start, min(end, span[0])), (max(start, span[1]), end))
        ]
        return replace(self, hidden=tuple((start, end) for start, end in parts if start < end))

    def replacing(self, span: Span, text: str) -> Self:
        start, end = span
        shift = len(text) - (end - start)
        kept = self.revealing(span).hidden
        hidden = tuple(
            (first + shift, last + shift) if first >= end else (first, last) for first, last in kept
        )
        return replace(self, text=self.text[:start] + text + self.text[end:], hidden=hidden)
