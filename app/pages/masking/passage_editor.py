"""The text and its tokens, with the ways of masking them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QWidget

from app.widgets.controls import IdChoice, button, check_box, column, holder, named, row
from app.widgets.state import Fields, Value
from app.widgets.text.text_box import TextBox
from app.widgets.text.token_strip import Chip, TokenStrip
from core.probing.cloze import Blank, Cloze
from core.probing.passage import MASK, Passage
from core.text.corruption import Shown
from core.text.tokens import Span, Token


class PassageEditor(QWidget):
    about_to_edit = Signal()
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.passage = Passage("")
        self._cloze: Cloze | None = None
        self._draws = -1  # so that the first draw on the sample paragraph has all three kinds
        self._before_filling: dict[str, Passage] = {}  # by text, so that undoing brings the masks back
        self.text = TextBox("Text", f"Type a sentence, with {MASK} where the model should predict.")
        self.strip = TokenStrip("Tokens", max_rows=3, draggable=True)
        self.unit = IdChoice(
            "A click masks",
            {"piece": "a piece", "word": "a word"},
            "Drag across tokens, or hold Shift with the arrows, for a span.",
        )
        self.pair = check_box("Pair", "Read the first line as sentence A, and the rest as sentence B.")
        self.corrupt = button(
            "Mask 15%",
            self._corrupt,
            "As in BERT's pre-training: choose 15% of the tokens; mask 80% of those, swap 10% for a random "
            "token, and keep 10%. Each press is a new draw, in the same order at every start.",
        )
        clear = button("Unmask all", lambda: self._change(replace(self.passage, hidden=())))
        self.tools = holder(
            column(row(named(self.unit)), row(self.corrupt, clear, self.pair), None, spacing=4)
        )
        self.setLayout(column(row(self.text, self.tools, stretch=self.text), self.strip))
        self.setTabOrder(self.text, self.strip)
        self.text.edited.connect(self._on_edit)
        self.pair.toggled.connect(lambda pair: self._change(replace(self.passage, pair=pair)))
        self.strip.activated.connect(self._toggle)
        self.strip.dragged.connect(self._toggle_span)

    def fields(self) -> Fields:
        def hide(stored: list[Any]) -> None:
            self._change(self.passage.with_hidden(stored))

        hidden = Value(lambda: self.passage.stored_hidden(), hide)
        return {"text": self.text, "pair": self.pair, "mask_unit": self.unit, "hidden": hidden}

    def load(self, passage: Passage) -> None:
        self._change(passage, [((0, len(self.passage.text)), passage.text)])

    def fill_in(self, answered: Passage, parts: Sequence[tuple[Span, str]]) -> None:
        if answered.text != self.passage.text:  # it would land in the wrong place
            return
        self.about_to_edit.emit()
        self._before_filling[answered.text] = self.passage
        self._change(self.passage.replacing(*parts), parts)

    def show_cloze(self, cloze: Cloze | None) -> None:
        self._cloze = cloze
        self.strip.set_chips(_chips(cloze) if cloze else [])
        self.corrupt.setEnabled(cloze is not None and not (cloze.fills_spans or cloze.left_only))

    def _change(self, passage: Passage, edits: Sequence[tuple[Span, str]] = ()) -> None:
        """Adopt `passage`, whose text differs from the editor's by `edits`."""
        self.passage = passage
        with QSignalBlocker(self.pair):
            self.pair.setChecked(passage.pair)
        self.text.replace(*edits)
        self.text.highlight(passage.hidden_spans)
        self.changed.emit()

    def _on_edit(self) -> None:
        if self.text.text() != self.passage.text:
            undone = self.text.document().isRedoAvailable() and self._before_filling.get(self.text.text())
            self._change(undone or self.passage.edited(self.text.text()))

    def _current_cloze(self) -> Cloze | None:
        return self._cloze if self._cloze and self._cloze.passage.text == self.passage.text else None

    def _toggle(self, index: int) -> None:
        cloze = self._current_cloze()
        if cloze and any(blank.position == index and blank.typed for blank in cloze.blanks):
            token = cloze.tokens[index]
            self.fill_in(self.passage, [((token.start, token.end), "")])
        else:
            self._toggle_span(index, index)

    def _toggle_span(self, first: int, last: int) -> None:
        self.about_to_edit.emit()
        cloze = self._current_cloze()
        tokens = [token for token in cloze.tokens[first : last + 1] if not token.special] if cloze else []
        if not cloze or not tokens:
            return
        span = tokens[0].start, tokens[-1].end
        if self.unit.currentIndex():
            span = cloze.word_of(tokens[0])[0], cloze.word_of(tokens[-1])[1]
        near = [each for each in self.passage.hidden_spans if each[0] < span[1] and span[0] < each[1]]
        hidden = all(any(map(token.overlaps, near)) for token in tokens)
        self._change(self.passage.revealing(span) if hidden else self.passage.hiding(span))

    def _corrupt(self) -> None:
        if cloze := self._current_cloze():
            typed = {blank.position for blank in cloze.blanks if blank.typed}
            tokens = [
                each for index, each in enumerate(cloze.tokens) if not each.special and index not in typed
            ]
            self._draws += 1
            self._change(self.passage.corrupted([(token.start, token.end) for token in tokens], self._draws))


def _chips(cloze: Cloze) -> list[Chip]:
    chips = [
        Chip(token.label, "special", f"Added by the model's template (id {token.id}).")
        if token.special
        else Chip(token.label, tip=f"Id {token.id}. Click to mask it.")
        for token in cloze.tokens
    ]
    blanks = {blank.position: blank for blank in cloze.blanks}
    for number, gap in enumerate(cloze.masks, 1):
        for position in gap.positions:
            chips[position] = _masked_chip(
                number, blanks[position], cloze.tokens[position], cloze.fills_spans
            )
    if cloze.second_start is None:
        return chips
    return [
        replace(chip, notes=("B",), style="tinted" if chip.style == "plain" else chip.style)
        if position >= cloze.second_start
        else replace(chip, notes=("A",))
        for position, chip in enumerate(chips)
    ]


def _masked_chip(number: int, blank: Blank, token: Token, spans: bool) -> Chip:
    if blank.shown is Shown.RANDOM and not spans:
        tip = f"A random token in place of “{token.label}”. Click to restore it."
        return Chip(f"RANDOM {number}: {blank.stand_in.label}", "marked", tip)
    if blank.shown is Shown.KEPT and not spans:
        return Chip(f"KEPT {number}: {token.label}", "marked", "Left as it is, and predicted all the same.")
    tip = (
        "Click to remove this mask from the text."
        if blank.typed
        else f"Hides “{token.label}”. Click to unmask it."
    )
    return Chip(f"{'SPAN' if spans else 'MASK'} {number}", "mask", tip)
