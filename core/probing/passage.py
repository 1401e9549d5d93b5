"""A text with masks, and the edits that the user makes to it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from core.jobs.options import HasOptions, Option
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
class Passage(HasOptions):
    """A mask is either typed as `[MASK]`, or hides characters."""

    text: Annotated[str, Option("The text.", role="text", is_argument=True)]
    hidden: tuple[Hidden, ...] = ()
    # The first line is sentence A, and the rest is sentence B.
    pair: Annotated[bool, Option("For an encoder, sentence B.", role="text", given=str, default=None)] = False

    @classmethod
    def of_options(cls, values: dict[str, Any]) -> Self:
        text, second = values["text"], values["pair"]
        return cls(text) if second is None else cls(text.replace("\n", " ") + "\n" + second, pair=True)

    def as_options(self) -> dict[str, Any]:
        marks = {Shown.MASK: MASK, Shown.RANDOM: "[random token]"}
        text = self.replacing(
            *((each.span, marks[each.shown]) for each in self.hidden if each.shown in marks)
        ).text
        first, line_break, second = text.partition("\n") if self.pair else (text, "", "")
        return {"text": first, "pair": second if line_break else None}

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
        """The spans must not overlap each other."""
        return replace(self, hidden=tuple(sorted((*self.revealing(*spans).hidden, *map(Hidden, spans)))))

    def revealing(self, *spans: Span) -> Self:
        """Unmask these characters; the rest of a longer masked span stays hidden."""
        ordered, parts = sorted(spans), []
        for each in self.hidden:
            start, end = each.span
            index = bisect_right(ordered, start, key=lambda span: span[1])
            while index < len(ordered) and ordered[index][0] < end:
                parts.append(replace(each, span=(start, ordered[index][0])))
                start, index = ordered[index][1], index + 1
            parts.append(replace(each, span=(start, end)))
        return replace(self, hidden=tuple(each for each in parts if each.span[0] < each.span[1]))

    def replacing(self, *edits: tuple[Span, str]) -> Self:
        """Write each text in the place of its span. The spans must not overlap."""
        parts, ends, shifts = list[str](), [0], [0]
        for (start, end), text in sorted(edits):
            start = max(start, ends[-1])
            parts += [self.text[ends[-1] : start], text]
            ends.append(end)
            shifts.append(shifts[-1] + len(text) - (end - start))
        kept = self.revealing(*(span for span, _ in edits)).hidden
        moves = (shifts[bisect_right(ends, each.span[0]) - 1] for each in kept)
        hidden = (
            replace(each, span=(each.span[0] + by, each.span[1] + by))
            for each, by in zip(kept, moves, strict=True)
        )
        return replace(self, text="".join(parts) + self.text[ends[-1] :], hidden=tuple(hidden))

    def corrupted(self, tokens: Sequence[Span], seed: int) -> Self:
        """Hide some of these tokens as BERT's pre-training does, in place of what is hidden now."""
        generator = np.random.default_rng(seed)
        positions, shown = Corruption().draw(len(tokens), generator)
        hidden = (
            Hidden(tokens[position], Shown(how), generator.random())
            for position, how in zip(positions.tolist(), shown.tolist(), strict=True)
        )
        return replace(self, hidden=tuple(hidden))
