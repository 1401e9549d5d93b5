"""Heads and layers to switch off, and one prediction with and without them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtWidgets import QBoxLayout

from app.pages.inside.causes.examples import FOR_WORDS, suit_example
from app.pages.inside.causes.maps import MapsCard, layer_numbers
from app.widgets.cards import Card, scrolling, shares
from app.widgets.controls import ElidedLabel, line_edit, named
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.heat_map import Cell, Matrix
from app.widgets.plots.probability_bars import Bar, ProbabilityBars
from app.widgets.pointer_hints import pointer_hint
from core.interpret.causes.requests import SwitchOffRequest
from core.interpret.causes.results import PAIR_DIVIDER, Guess, SwitchedOff
from core.jobs.events import Event
from core.jobs.requests import Request
from core.jobs.wording import percent
from core.models.units import Unit, covering, without
from core.probing.passage import MASK


class _Guesses(Card):
    def __init__(self, name: str) -> None:
        self.title, self.bars = ElidedLabel(name, "heading"), ProbabilityBars(name)
        listing = scrolling(self.bars)
        super().__init__(self.title, listing, stretch=listing)

    def show_guesses(self, guesses: Sequence[Guess], other: str) -> None:
        self.bars.set_bars(
            [
                Bar(
                    each.label,
                    each.probability,
                    str(rank),
                    tip=f"{each.label}: {percent(each.other)} {other}",
                )
                for rank, each in enumerate(guesses, 1)
            ]
        )


class SwitchOffView(LiveView):
    def __init__(self, page: Page) -> None:
        self.text = line_edit(
            "Text to predict for",
            f"A text with one {MASK}",
            FOR_WORDS[0],
            f"With no {MASK}, the next token is predicted. A classifier gives its classes, and takes a pair "
            f"as A {PAIR_DIVIDER} B.",
        )
        self.is_classified = False
        page.picker.changed.connect(lambda: suit_example(page, [self.text]))
        self.grid = MapsCard("Heads and layers")
        self.intact = _Guesses("Intact")
        self.ablated = _Guesses("Ablated")
        self.grid.title.setText(pointer_hint("Click a head, or a whole layer, to switch it off"))
        self._guesses = shares((self.intact, 1), (self.ablated, 1))
        self._halves = shares((self.grid, 5), (self._guesses, 4))
        super().__init__(page, self._halves, named(self.text))
        self._parts: Sequence[tuple[str, str, int, int]] = ()
        self._model = ""  # that the grid is of
        for signal in (self.text.textChanged, page.picker.changed, page.context.switches.changed):
            signal.connect(self.refresh)
        page.context.switches.changed.connect(self._draw_grid)
        for index, heat_map in enumerate(self.grid.heat_maps):
            heat_map.activated.connect(partial(self._toggle, index))

    def request(self) -> Request | str:
        if self.page.picker.model is None:
            return "This appears once there is a model."
        if not self.text.text().strip():
            return f"Type a text with one {MASK} above."
        return SwitchOffRequest(self.page.picker.model, self.text.text(), self.page.compute, self.page.off)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, SwitchedOff)
        self._parts, self._model = event.parts, self.page.picker.name
        self.is_classified = event.is_classified
        is_wide, direction = len(event.parts) > 1, QBoxLayout.Direction
        self._halves.setStretch(0, 8 if is_wide else 5)
        self._guesses.setDirection(direction.TopToBottom if is_wide else direction.LeftToRight)
        self._draw_grid()
        self.intact.show_guesses(event.intact, "with those off")
        self.ablated.show_guesses(event.ablated, "when intact")
        self.ablated.title.setText(without("", event.units).strip().capitalize() or "Nothing is off yet")

    def _draw_grid(self) -> None:
        self.grid.show_matrices([self._matrix(*part) for part in self._parts])

    def _matrix(self, part: str, title: str, layers: int, heads: int) -> Matrix:
        off = self.page.context.switches.off(self._model)
        is_off = np.array(
            [
                [bool(covering(off, Unit(layer, head, part))) for head in (None, *range(heads))]
                for layer in range(layers)
            ]
        )
        has_room = len(self._parts) == 1 and heads <= 12

        def text(layer: int, column: int) -> str:
            name = str(Unit(layer, column - 1 if column else None))
            return ("off" if has_room else "×") if is_off[layer, column] else name * has_room

        columns = ["all", *layer_numbers(heads)]
        caption = f"{title}: head" if len(self._parts) > 1 else "Head"
        shades, widest = np.where(is_off, -1.0, 0.0), "12.12" if has_room else "×"
        return Matrix(
            shades, layer_numbers(layers), columns, "Layer", caption, text, widest, is_off * 1, is_ruled=True
        )

    def _toggle(self, index: int, cell: Cell) -> None:
        layer, column = cell
        unit = Unit(layer, column - 1 if column else None, self._parts[index][0])
        self.page.context.switches.toggle(self._model, unit)
