"""What a larger vocabulary buys: fewer tokens a word, and fewer unknown words."""

import math

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from core.tokenizing.results import TokenizersTrained


class GrowthPlots(Card):
    def __init__(self) -> None:
        self.length = LinePlot("Vocabulary size", "Tokens a word")
        self.unknown = LinePlot("Vocabulary size", "Unknown (%)")
        self.basis = ElidedLabel(role="small")
        plots = shares((self.length, 1), (self.unknown, 1))
        super().__init__(plots, self.basis, stretch=plots)

    def show_curves(self, trained: TokenizersTrained) -> None:
        curves = {
            Series(scheme.title.split()[-1].replace("dictionary", "Words"), index, symbols=True): curve
            for index, (scheme, curve) in enumerate(trained.curves.items())
        }
        sizes = [measure.size for curve in curves.values() for measure in curve]
        for plot in (self.length, self.unknown):
            plot.set_series(list(curves))
            plot.set_x_range(math.log10(min(sizes)), math.log10(max(sizes)))
            plot.set_decades("bottom", [f"{10**power:,}" for power in range(6)])
        for series, curve in curves.items():
            x = [math.log10(measure.size) for measure in curve]
            self.length.set_points(series, x, [measure.tokens_per_word for measure in curve])
            self.unknown.set_points(series, x, [100 * measure.unknown_rate for measure in curve])
        words = f"{trained.measured_words:,} words and marks"
        self.basis.setText(
            f"Measured on {words} that were kept out of training."
            if trained.held_out
            else f"Measured on the {words} of the training text, which is too short to keep any out."
        )

    def mark_size(self, size: int) -> None:
        for plot in (self.length, self.unknown):
            plot.mark_x(math.log10(size))
