"""Maps of layers by heads or by positions, side by side. A click on a head switches it off or on."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, row
from app.widgets.page import Page
from app.widgets.plots.heat_map import Cell, HeatMap, Matrix
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.theme import heat
from core.interpret.causes.results import EffectMap
from core.models.units import COUNTING, Unit, covering


class MapsCard(Card):
    """An encoder-decoder has three maps."""

    def __init__(self, name: str, *footer: ShadeLegend) -> None:
        self.title, self.readout = ElidedLabel(role="heading"), ElidedLabel(COUNTING, "small")
        self.heat_maps = [HeatMap(name) for _ in range(3)]
        maps = shares(*((each, 1) for each in self.heat_maps))
        super().__init__(self.title, maps, row(self.readout, *footer, stretch=self.readout), stretch=maps)
        for each in self.heat_maps:
            each.show_whole(True)

    def show_matrices(self, matrices: Sequence[Matrix]) -> None:
        for index, heat_map in enumerate(self.heat_maps):
            heat_map.setVisible(index < len(matrices))
        for heat_map, matrix in zip(self.heat_maps, matrices, strict=False):
            cell, old = heat_map.cell, heat_map.matrix
            heat_map.set_matrix(matrix)
            if old and old.strengths.shape == matrix.strengths.shape:  # the keyboard's cursor stays
                heat_map.mark(cell)


def layer_numbers(count: int) -> list[str]:
    return [str(layer + 1) for layer in range(count)]


class EffectsCard(MapsCard):
    def __init__(self, page: Page, name: str) -> None:
        self._legend = ShadeLegend("Effect", colour=heat, signed=True)
        super().__init__(name, self._legend)
        self._page, self._model, self._of_heads = page, "", True
        self.maps: Sequence[EffectMap] = ()
        page.context.switches.changed.connect(self._draw)
        for index, each in enumerate(self.heat_maps):
            each.pointed.connect(partial(self._read_out, index))
            each.activated.connect(partial(self._toggle, index))

    def show_maps(self, maps: Sequence[EffectMap], model: str, *, of_heads: bool) -> None:
        """`model` is the picker's name for it."""
        self.maps, self._model, self._of_heads = maps, model, of_heads
        self._draw()

    def _draw(self) -> None:
        largest = max([0.01, *(float(np.abs(np.nan_to_num(each.effects)).max()) for each in self.maps)])
        self._legend.set_ends(f"−{largest:.2f}", f"+{largest:.2f}")
        columns = "Head" if self._of_heads else "Token (clean / corrupted)"
        self.show_matrices(
            [
                Matrix(
                    each.effects / largest,
                    layer_numbers(len(each.effects)),
                    each.columns,
                    "Layer",
                    f"{each.title}: {columns.lower()}" if len(self.maps) > 1 else columns,
                    partial(self._text, each, largest),
                    "-0.00",
                    each.effects,
                )
                for each in self.maps
            ]
        )

    def _text(self, found: EffectMap, largest: float, layer: int, column: int) -> str:
        off = self._page.context.switches.off(self._model)
        if self._of_heads and covering(off, Unit(layer, column, found.part)):
            return "off"
        effect = float(found.effects[layer, column])
        return f"{effect:.{1 if largest >= 10 else 2}f}" if abs(effect) >= max(0.005, largest / 20) else ""

    def _read_out(self, index: int, cell: Cell | None) -> None:
        if cell is None:
            self.readout.setText(COUNTING)
            return
        found = self.maps[index]
        effect = "not yet known" if math.isnan(found.effects[cell]) else f"{found.effects[cell]:+.3f}"
        if self._of_heads:
            self.readout.setText(f"Head {Unit(*cell, found.part)}: {effect}. Click to switch it off or on.")
        else:
            self.readout.setText(
                f"Layer {cell[0] + 1}, token {cell[1] + 1} “{found.columns[cell[1]]}”: {effect}"
            )

    def _toggle(self, index: int, cell: Cell) -> None:
        if self._of_heads:
            self._page.context.switches.toggle(self._model, Unit(*cell, self.maps[index].part))
