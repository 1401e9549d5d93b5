"""The parts that explain one item's scores."""

from collections.abc import Sequence

import numpy as np

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, IdChoice, row
from app.widgets.plots.heat_map import HeatMap, Matrix
from app.widgets.plots.shade_legend import ShadeLegend
from app.widgets.table_view import TableView
from app.widgets.theme import heat
from core.evaluation.metrics.definitions import METRICS
from core.evaluation.metrics.explanations import Alignment, Explanation

_FITS_WHOLE = 40  # tokens


def gram_choice() -> IdChoice:
    return IdChoice(
        "Highlight shared",
        {"unigrams": "words", "bigrams": "2-grams", "trigrams": "3-grams", "four_grams": "4-grams"},
        "The runs of words that both texts have. Each counts only as often as the other text has it.",
    )


class AlignmentCard(Card):
    def __init__(self, name: str) -> None:
        self._name = name
        self.caption = ElidedLabel(role="small")
        self.map = HeatMap(f"Alignment of the {name} with the reference")
        self._legend = ShadeLegend("Cosine", "0", "1", colour=heat)
        super().__init__(row(self.caption, self._legend, stretch=self.caption), self.map, stretch=self.map)

    def show_alignment(self, alignment: Alignment | None) -> None:
        scores = alignment.precision_and_recall if alignment else None
        self._legend.setVisible(scores is not None)
        self.map.setEnabled(alignment is not None)
        self.map.viewport().setVisible(alignment is not None)
        if alignment is None:
            self.caption.setText("There are no words to align.")
            return
        strengths = alignment.strengths
        self.caption.setText(
            f"Precision {scores[0]:.3f} · recall {scores[1]:.3f}"
            if scores
            else "Equal words. BERTScore also finds similar ones."
        )
        best = strengths.argmax(1)
        # Any two of a model's vectors are fairly alike, so the colours begin near the lowest cosines.
        floor = min(0.9, round(float(np.quantile(strengths, 0.2)), 1)) if scores else 0.0
        self._legend.set_ends(f"≤ {floor:g}", "1")
        shades = ((strengths - floor) / (1 - floor)).clip(0)

        def text(down: int, across: int) -> str:
            if not scores:
                return "=" * int(strengths[down, across])
            return f"{strengths[down, across]:.2f}".removeprefix("0").replace("1.00", "1") * int(
                across == best[down]
            )

        self.map.show_whole(max(strengths.shape) <= _FITS_WHOLE)
        self.map.set_matrix(
            Matrix(
                shades,
                alignment.output,
                alignment.reference,
                self._name,
                "reference",
                text,
                ".00" if scores else "=",
                values=strengths,
            )
        )


def show_values(table: TableView, names: Sequence[str], explanations: Sequence[Explanation]) -> None:
    """With several outputs, each metric's favourite is marked."""
    rows, tips = [], []
    for metric in (METRICS[key] for key in explanations[0].values):
        values = [each.values[metric.key] for each in explanations]
        texts = list(map(metric.text, values))
        best = metric.text(max(values, key=lambda value: metric.direction * value))
        marks = [" ★" * (text == best and texts.count(best) < len(texts)) for text in texts]
        rows.append((metric.title, *map(str.__add__, texts, marks)))
        tips.append(metric.about)
    table.show_rows(("Metric", *names), len(rows), rows.__getitem__, range(1, len(names) + 1), tips)
