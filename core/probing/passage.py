"""A text with masks, and the edits that the user makes to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from core.text.corruption import Corruption, Shown
from core.text.tokens import Span, follow_edit

MASK = "[MASK]"


@dataclass(frozen=True, order=True)
class Hidden:
    """Characters that stay in the text, and that the model must predict."""

    span: Span
    shown: Shown = Shown.MASK
    draw: float = 0.0  # picks a random token, as a share of the vocabulary so that it suits any model


@dataclass(frozen=True)
class Passage:
    """A mask is either typed as `[MASK]`, or hides characters."""

    text: str
    hidden: tuple[Hidden, ...] = ()
    pair: bool = False  # the first line is sentence A, and the rest is sentence B

    @property
    def hidden_spans(self) -> tuple[Span, ...]:
        return tuple(each.span for each in self.hidden)

    @property
    def sentences(self) -> tuple[Span, ...]:
        line_end = self.text.find("\n") if self.pair else -1
        return ((0, len(self.text)),) if line_end < 0 else ((0, line_end), (line_end + 1, len(self.text)))

    def stored_hidden(self) -> list[Any]:
        return [[*each.span, int(each.shown), each.draw] for each in self.hidden]

    def with_hidden(self, stored: Sequence[Any]) -> Self:
        """Each is as `stored_hidden` gives it, or is words of the text, hidden where they first stand."""
        hidden = []
        for each in stored:
            if isinstance(each, str):
                each = self.text.index(each), self.text.index(each) + len(each), Shown.MASK, 0
            start, end, shown, draw = each
            if not (0 <= start < end <= len(self.text) and 0 <= draw < 1):
                raise ValueError(each)
            hidden.append(Hidden((int(start), int(end)), Shown(shown), float(draw)))
        return replace(self, hidden=tuple(sorted(hidden)))

    def edited(self, text: str) -> Self:
        moved = follow_edit(self.hidden_spans, self.text, text)
        hidden = (replace(each, span=span) for each, span in zip(self.hidden, moved, strict=True) if span)
        return replace(self, text=text, hidden=tuple(hidden))

    def hiding(self, *spans: Span) -> Self:
        passage = self
        for span in spans:
            passage = replace(passage, hidden=tuple(sorted((*passage.revealing(span).hidden, Hidden(span)))))
        return passage

    def revealing(self, span: Span) -> Self:
        """Unmask these characters; the rest of a longer masked span stays hidden."""
        parts = (
            replace(each, span=(start, end))
            for each in self.hidden
            for start, end in (
                (each.span[0], min(each.span[1], span[0])),
                (max(each.span[0], span[1]), each.span[1]),
            )
            if start < end
        )
        return replace(self, hidden=tuple(parts))

    def replacing(self, span: Span, text: str) -> Self:
        start, end = span
        shift = len(text) - (end - start)
        hidden = (
            replace(each, span=(each.span[0] + shift, each.span[1] + shift)) if each.span[0] >= end else each
            for each in self.revealing(span).hidden
        )
        return replace(self, text=self.text[:start] + text + self.text[end:], hidden=tuple(hidden))

    def corrupted(self, tokens: Sequence[Span], seed: int) -> Self:
        """Hide some of these tokens as BERT's pre-training does, in place of what is hidden now."""
        generator = np.random.default_rng(seed)
        positions, shown = Corruption().draw(len(tokens), generator)
        hidden = (
            Hidden(tokens[position], Shown(how), generator.random())
            for position, how in zip(positions.tolist(), shown.tolist(), strict=True)
        )
        return replace(self, hidden=tuple(hidden))
