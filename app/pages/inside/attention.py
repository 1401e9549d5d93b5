"""Attention: a grid of every head, and the chosen one as arcs and as a matrix."""

from typing import Any

from PySide6.QtCore import QSignalBlocker

from app.pages.inside.arcs import Arcs
from app.pages.inside.head_grid import HeadGrid
from app.pages.inside.text_panel import InsideView, TextPanel
from app.pages.inside.weights import WeightsCard
from app.widgets.cards import Card, shares
from app.widgets.controls import (
    ElidedLabel,
    check_box,
    choice,
    holder,
    named,
    row,
    set_options,
    whole_number,
)
from app.widgets.state import Value
from core.interpret.requests import AttentionRequest
from core.interpret.results import Attended, AttentionMap, Habit
from core.jobs.events import Event

_BY_LAYER = "Layer"
_HABITS = (
    "A habit is the mean weight that a head gives there. Spread is the entropy of its weights, as a share "
    "of what even attention would have."
)


class AttentionView(InsideView):
    def __init__(self, text_panel: TextPanel) -> None:
        self.part = choice("Attention of", [], "An encoder-decoder has three kinds of attention.")
        self._seq2seq = holder(named(self.part))
        self._seq2seq.hide()
        self.sort = choice("Sort heads by", [_BY_LAYER], _HABITS)
        self.layer = whole_number("Layer", 1, 99, 9, "Layer 1 is next to the input.")
        self.head = whole_number("Head", 1, 99, 11, "Each head of a layer attends in its own way.")
        self.by_word = check_box(
            "By word", "Attention to a word is the sum over its pieces, and from a word the mean."
        )
        self.whole = check_box(
            "Whole matrix", "Shrink the matrix of a long text until all of it is in sight."
        )
        self.grid, self.arcs, self.weights = HeadGrid(), Arcs(), WeightsCard()
        self._habits = ElidedLabel(role="small")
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
        arcs = Card(self.arcs, ElidedLabel("The left looks at the right.", "small"), stretch=self.arcs)
        content = shares((Card(self.grid, self._habits, stretch=self.grid), 7), (arcs, 5), (self.weights, 9))
        super().__init__(text_panel, content, tools)
        self._maps: dict[str, AttentionMap] = {}
        self._model = ""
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
        (self._show_map if event.model == self._model else self._on_sort)()
        self._model = event.model

    def _show_map(self) -> None:
        attention = self._maps[self.part.currentText()]
        set_options(self.sort, [_BY_LAYER, *attention.habits])
        for box, count in zip((self.layer, self.head), attention.weights.shape, strict=False):
            with QSignalBlocker(box):
                box.setMaximum(count)
        self.grid.show_heads(attention, Habit(self.sort.currentText()) if self.sort.currentIndex() else None)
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
        self.weights.show_head(
            f"{attention.title}, layer {layer + 1}, head {head + 1}", attention, layer, head
        )
        habits = sorted(attention.habits.items(), key=lambda item: -item[1][layer, head])
        self._habits.setText(" · ".join(f"{habit} {scores[layer, head]:.0%}" for habit, scores in habits))
