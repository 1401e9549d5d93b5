"""Every item, the worst first, and the chosen one word by word."""

import math
from collections.abc import Sequence

from PySide6.QtCore import Signal

from app.pages.probe.groups import ScoresView
from app.pages.probe.scorer import Scorer
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, button, choice, holder, row, set_options
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.table_view import TableView
from app.widgets.text.token_strip import Chip, TokenStrip
from core.data.probe_sets.items import Item, SetKind
from core.probing.sets.contrast import contrast
from core.probing.sets.results import ItemScore, Words
from core.probing.sets.tally import bits, is_right, margin, worst_first

_DARKEST = 25  # bits
_ABOUT = {
    SetKind.PAIRS: "Bits by which each model prefers the acceptable sentence. The worst items come first.",
    SetKind.CLOZE: "The rank of the best accepted answer. The worst items come first.",
    SetKind.SENTENCES: "Bits a word. The most surprising sentences come first.",
}


class ItemsView(ScoresView):
    opened = Signal(str, int, object)  # a page, the number of a model, and the item

    def __init__(self, scorer: Scorer) -> None:
        self.table, self._about = TableView("Items, the worst first", grows=False), ElidedLabel(role="small")
        self.model = choice("Model of the item", [], "The model whose surprisals are shown.")
        self.model.setMaximumWidth(260)
        self.titles = ElidedLabel(role="small"), ElidedLabel(role="small")
        self.strips = (
            TokenStrip("Surprisal by word", None),
            TokenStrip("Surprisal in the other sentence", None),
        )
        for strip in self.strips:
            strip.largest_type = 28
        self._legend = ShadeLegend("Bits", "0", str(_DARKEST))
        tools = row(
            self.model,
            button("Open on Masking", lambda: self._open("masking"), "With a mask where it matters."),
            button("Open on Inside", lambda: self._open("inside"), "See the attention in this sentence."),
            None,
            self._legend,
        )
        words = Card(tools, self.titles[0], self.strips[0], self.titles[1], self.strips[1])
        listing = Card(self.table, self._about, stretch=self.table)
        super().__init__(scorer, holder(shares((listing, 1), (words, 1), across=False)))
        self._order: Sequence[int] = ()
        self._chosen: Item | None = None  # by the user; until then, the worst
        self.table.row_chosen.connect(self._choose)
        self.model.currentIndexChanged.connect(self._show_item)

    def show_scores(self, kind: SetKind) -> None:
        tallies = self.scorer.tallies
        items, order = tallies[0].probe_set.items, worst_first(tallies)
        self._order = order

        def cells(number: int) -> list[str]:
            item = items[order[number]]
            return [
                _one_line(item),
                item.group,
                *(_figure(kind, each.scores.get(order[number])) for each in tallies),
            ]

        scrolled = self.table.verticalScrollBar().value()
        self.table.show_rows(("Item", "Group", *(each.name for each in tallies)), len(order), cells, 0)
        self.table.mark_row(next((n for n, place in enumerate(order) if items[place] is self._chosen), 0))
        self.table.verticalScrollBar().setValue(scrolled)
        self._about.setText(_ABOUT[kind])
        set_options(self.model, [each.name for each in tallies])
        self._show_item()

    def _place(self) -> int | None:
        number = self.table.currentIndex().row()
        return self._order[number] if self.scorer.tallies and 0 <= number < len(self._order) else None

    def _choose(self, number: int) -> None:
        self._chosen = self.scorer.tallies[0].probe_set.items[self._order[number]]
        self._show_item()

    def _show_item(self) -> None:
        if (place := self._place()) is None:
            for title, strip in zip(self.titles, self.strips, strict=True):
                title.setText("")
                strip.set_chips([])
            return
        tally = self.scorer.tallies[self.model.currentIndex()]
        item, score = tally.probe_set.items[place], tally.scores.get(place)
        totals = [f"{bits(each):.1f} bits" for each in score.log_probabilities] if score else []
        names = {SetKind.PAIRS: ("Acceptable", "Not acceptable"), SetKind.CLOZE: ("Text", "Accepted answers")}
        where = f"{item.file}, line {item.line}"
        for side, (title, strip) in enumerate(zip(self.titles, self.strips, strict=True)):
            for widget in (title, strip):
                widget.setVisible(not side or item.kind is not SetKind.SENTENCES)
            if score and side < len(score.words):
                chips, total = _chips(score.words[side]), totals[side]
            else:
                texts = [*item.texts, ""][side].split() or item.answers
                chips = [Chip(each) for each in texts]
                total = "not scored" if not totals else f"{totals[0]}, {_figure(item.kind, score)}" * side
            title.setText(
                " · ".join(
                    filter(None, [names.get(item.kind, ("Sentence", ""))[side], total, where * (not side)])
                )
            )
            strip.set_chips(chips)
        self._legend.setVisible(item.kind is not SetKind.CLOZE)

    def _open(self, page_id: str) -> None:
        if (place := self._place()) is not None:
            self.opened.emit(
                page_id, self.model.currentIndex(), self.scorer.tallies[0].probe_set.items[place]
            )


def _chips(words: Words) -> list[Chip]:
    return [
        Chip(
            word,
            tip=f"{bits(value):.2f} bits",
            notes=(f"{bits(value):.1f}",),
            shade=min(1, bits(value) / _DARKEST),
        )
        for word, value in zip(*words, strict=True)
    ]


def _one_line(item: Item) -> str:
    if item.kind is not SetKind.PAIRS:
        return " | ".join(item.texts + item.answers)
    (start, end), other = contrast(*item.texts)
    return f"{item.texts[0][:start]}[{item.texts[0][start:end]}|{other}]{item.texts[0][end:]}"


def _figure(kind: SetKind, score: ItemScore | None) -> str:
    if score is None or score.problem:
        return "" if score is None else "not scored"
    right, in_bits = is_right(kind, score), margin(kind, score) / math.log(2)
    mark = "" if math.isnan(right) else "✓ " if right else "✗ "
    if kind is SetKind.CLOZE:
        return f"{mark}rank {score.rank:,}" if score.rank else "several pieces"
    return f"{-in_bits:.1f}" if kind is SetKind.SENTENCES else f"{mark}{in_bits:+.1f}" if in_bits else "✗ tie"
