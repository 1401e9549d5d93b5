"""One attention matrix with its numbers."""

import math

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, row
from app.widgets.plots.heat_map import Cell, HeatMap, Matrix
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.theme import heat, theme
from core.interpret.results import AttentionMap
from core.jobs.wording import percent


class WeightsCard(Card):
    def __init__(self) -> None:
        self.title, self.readout = ElidedLabel(role="heading"), ElidedLabel(role="small")
        self.heat_map = HeatMap("Attention weights")
        self._legend = ShadeLegend("Weight", colour=heat)
        footer = self._footer = row(self.readout, self._legend, stretch=self.readout)
        super().__init__(self.title, self.heat_map, footer, stretch=self.heat_map)
        self._causal = False
        self.heat_map.pointed.connect(self._read_out)

    def resizeEvent(self, event: QResizeEvent) -> None:
        narrow = self.width() < theme().px(380)
        self._footer.setDirection(
            QBoxLayout.Direction.TopToBottom if narrow else QBoxLayout.Direction.LeftToRight
        )

    def show_head(self, title: str, attention: AttentionMap, layer: int, head: int) -> None:
        weights, self._causal = attention.matrix(layer, head), attention.causal

        def number(query: int, key: int) -> str:
            share = round(100 * float(weights[query, key]))
            return str(share) if share else ""

        self.title.setText(title)
        self.heat_map.set_matrix(
            Matrix(
                weights,
                attention.queries,
                attention.keys,
                "From (query)",
                "To (key), in %",
                number,
                values=100 * weights,
            )
        )
        self._read_out(None)

    def _read_out(self, cell: Cell | None) -> None:
        matrix = self.heat_map.matrix
        if cell is None or matrix is None or matrix.columns is None:
            self.readout.setText("Hatched: may not look ahead." if self._causal else "Each row sums to 100%.")
            return
        weight = float(matrix.strengths[cell])
        value = "masked" if math.isnan(weight) else percent(weight)
        self.readout.setText(f"{matrix.rows[cell[0]]} → {matrix.columns[cell[1]]}: {value}")
