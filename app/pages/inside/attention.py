"""Attention: a grid of every head, and the chosen one as arcs and as a matrix."""

from typing import Any

import numpy as np
from PySide6.QtCore import QSignalBlocker

from app.pages.inside.arcs import Arcs
from app.pages.inside.head_grid import HeadGrid
from app.pages.inside.query_key import QueryKeyView
from app.pages.inside.text_panel import InsideView, TextPanel
from app.pages.inside.weights import WeightsCard
from app.widgets.cards import Card, shares
from app.widgets.controls import (
    ElidedLabel,
    check_box,
    choice,
    holder,
    label,
    named,
    row,
    set_options,
    whole_number,
)
from app.widgets.option_controls import Controls
from app.widgets.pointer_hints import pointer_hint
from app.widgets.state import Value
from core.interpret.requests import AttentionRequest
from core.interpret.results import Attended, AttentionMap
from core.jobs.events import Event
from core.models.units import Unit, covering

_BY_LAYER, _BY_LINK = "Layer", "The two words"
_HABITS = (
    "A habit is the mean weight that a head gives there. Spread is the entropy of its weights, as a share "
    "of what even attention would have. Induction is measured on random tokens given twice: the weight on "
    "what followed a token the first time."
)


class AttentionView(InsideView):
    def __init__(self, text_panel: TextPanel) -> None:
        self.part = choice("Attention of", [], "An encoder-decoder has three kinds of attention.")
        self._seq2seq = holder(named(self.part))
        self._seq2seq.hide()
        self.sort = choice("Sort heads by", [_BY_LAYER], _HABITS)
        self.layer = whole_number("Layer", 1, 99, 9, "Layer 1 is next to the input.")
        self.head = whole_number("Head", 1, 99, 11, "Each head of a layer attends in its own way.")
        self.by_word = Controls(AttentionRequest).switch("by_word")
        self.whole = check_box(
            "Whole matrix", "Shrink the matrix of a long text until all of it is in sight."
        )
        self.grid, self.arcs, self.weights = HeadGrid(), Arcs(), WeightsCard()
        self._habits, self._arcs_title = label(role="small", wrap=True), ElidedLabel(role="heading")
        self._habits.setMinimumWidth(1)
        tools = row(
            self._seq2seq,
            named(self.sort),
            named(self.layer),
            named(self.head),
            self.by_word,
            self.whole,
            None,
            spacing=12,
        )
        arcs = Card(
            self._arcs_title,
            self.arcs,
            ElidedLabel(pointer_hint("Click a word on each side to link them."), "small"),
            stretch=self.arcs,
        )
        self.query_key = QueryKeyView(text_panel, self._query_and_key)
        self.query_key.hide()
        right = shares((self.weights, 3), (self.query_key, 2), across=False)
        content = shares((Card(self.grid, self._habits, stretch=self.grid), 7), (arcs, 5), (right, 9))
        super().__init__(text_panel, content, tools)
        self._maps: dict[str, AttentionMap] = {}
        self._model = ""
        self._wanted_link: list[int] = []
        self._tokens: object = None  # that the pins are of
        self.arcs.pinned.connect(self._on_pins)
        self.weights.heat_map.activated.connect(lambda cell: self.arcs.set_pins(dict(enumerate(cell))))
        self.grid.toggled.connect(self._toggle)
        self.by_word.toggled.connect(self.refresh)
        self.whole.toggled.connect(self.weights.heat_map.show_whole)
        self.part.currentIndexChanged.connect(self._on_sort)
        self.sort.currentIndexChanged.connect(self._on_sort)
        for box in (self.layer, self.head):
            box.valueChanged.connect(self._show_head)
        self.grid.chosen.connect(self._choose)
        self.weights.heat_map.pointed.connect(lambda cell: self.arcs.set_focus(cell and (0, cell[0])))

    @property
    def head_field(self) -> Value:
        """The layer and the head. The model that has them may not have answered yet."""

        def choose(place: list[int]) -> None:
            layer, head = map(int, place)
            for box, number in ((self.layer, layer), (self.head, head)):
                with QSignalBlocker(box):
                    box.setMaximum(max(number, box.maximum()))
                    box.setValue(number)
            if self._maps:
                self._show_map()

        return Value(lambda: [self.layer.value(), self.head.value()], choose)

    @property
    def link_field(self) -> Value:
        """The chosen query and key, from 1, with 0 for none. The model may not have answered yet."""

        def link(places: list[int]) -> None:
            if len(places) not in (0, 2) or not all(type(each) is int and each >= 0 for each in places):
                raise ValueError(places)
            self._tokens = None
            self._wanted_link = places
            self.arcs.set_pins({})
            if self._maps and self.isVisible() and not self.job.busy:
                self._show_map()

        def chosen() -> list[int]:
            pins = self.arcs.pins
            return self._wanted_link or [pins.get(side, -1) + 1 for side in (0, 1) if pins]

        return Value(chosen, link)

    @property
    def _link(self) -> tuple[int, int] | None:
        pins = self.arcs.pins
        return (pins[0], pins[1]) if len(pins) == 2 else None

    def _query_and_key(self) -> tuple[dict[str, Any], str, str] | str:
        attention = self._maps.get(self.part.currentText())
        if attention is None or self._link is None:
            return "Click a word on each side of the arcs."
        if self.by_word.isChecked():
            return "A query and a key belong to single tokens. Untick By word to see them."
        (query, key), head = self._link, Unit(self.layer.value() - 1, self.head.value() - 1, attention.part)
        return {"head": head, "query": query, "key": key}, attention.queries[query], attention.keys[key]

    def _on_pins(self) -> None:
        """Two pinned tokens rank the heads by the weight from one to the other."""
        if self._maps and self._tokens is not None:
            self._offer_orders()
            if self._link:
                with QSignalBlocker(self.sort):
                    self.sort.setCurrentText(_BY_LINK)
            (self._on_sort if self._link else self._show_map)()

    def _offer_orders(self) -> None:
        habits = self._maps[self.part.currentText()].habits
        set_options(self.sort, [_BY_LAYER, *habits, *[_BY_LINK] * bool(self._link)])

    def _toggle(self, layer: int, head: int) -> None:
        unit = Unit(layer, head, self._maps[self.part.currentText()].part)
        self.page.context.switches.toggle(self.page.picker.name, unit)

    def ask(self, asked: dict[str, Any]) -> AttentionRequest:
        return AttentionRequest(
            **asked, by_word=self.by_word.isChecked(), output=self.text_panel.output.text()
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Attended)
        self._maps = {each.title: each for each in event.maps}
        set_options(self.part, list(self._maps))
        self._seq2seq.setVisible(len(self._maps) > 1)
        self.text_panel.output.setVisible(len(self._maps) > 1)
        model = self.page.picker.model or ""  # the chosen head stays when it is switched off
        (self._show_map if model == self._model else self._on_sort)()
        self._model = model

    def _show_map(self) -> None:
        attention = self._maps[self.part.currentText()]
        if (tokens := (attention.title, attention.queries, attention.keys)) != self._tokens:
            self._tokens, wanted, self._wanted_link = tokens, self._wanted_link, []
            fits = wanted and wanted[0] <= len(attention.queries) and wanted[1] <= len(attention.keys)
            self.arcs.show_head(attention, 0, 0)
            self.arcs.set_pins(
                {side: place - 1 for side, place in enumerate(wanted) if place} if fits else {}
            )
        self._offer_orders()
        for box, count in zip((self.layer, self.head), attention.weights.shape, strict=False):
            with QSignalBlocker(box):
                box.setMaximum(count)
        orders = {str(habit): scores for habit, scores in attention.habits.items()}
        orders |= {_BY_LINK: attention.weights[:, :, *self._link]} if self._link else {}
        self.grid.off = {
            (layer, head)
            for layer, head in np.ndindex(attention.weights.shape[:2])
            if covering(self.page.off, Unit(layer, head, attention.part))
        }
        self.grid.show_heads(attention, orders.get(self.sort.currentText()))
        self._show_head()

    def _on_sort(self) -> None:
        self._show_map()
        if self.sort.currentIndex():
            self._choose(*self.grid.order[0])

    def _choose(self, layer: int, head: int) -> None:
        with QSignalBlocker(self.layer), QSignalBlocker(self.head):
            self.layer.setValue(layer + 1)
            self.head.setValue(head + 1)
        self._show_head()

    def _show_head(self) -> None:
        attention = self._maps.get(self.part.currentText())
        if attention is None:
            return
        layer, head = self.layer.value() - 1, self.head.value() - 1
        self.grid.select((layer, head))
        self.arcs.show_head(attention, layer, head)
        self._arcs_title.setText(f"Layer {layer + 1}, head {head + 1}")
        self.weights.show_head(
            f"{attention.title}, layer {layer + 1}, head {head + 1}", attention, layer, head
        )
        self.query_key.setVisible(self._link is not None)
        self.query_key.refresh()
        habits = sorted(attention.habits.items(), key=lambda item: -item[1][layer, head])
        shares = (f"{habit} {scores[layer, head]:.0%}" for habit, scores in habits)
        self._habits.setText(" · ".join(each.replace(" ", "\N{NO-BREAK SPACE}") for each in shares))
