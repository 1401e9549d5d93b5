"""How a trained model does: its scores, its confusions, and its worst mistakes."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, button, column, row
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.heat_map import Cell, HeatMap, Matrix
from app.widgets.table_view import TableView
from core.data.labels.names import in_order
from core.jobs.events import Event
from core.jobs.wording import counted, percent
from core.tasks.requests import EvaluateRequest
from core.tasks.results import Evaluated, Outcome
from core.tasks.spec import metric_text

_MOST_CLASSES = 300


class MistakesView(LiveView):
    shows = Evaluated

    def __init__(self, page: Page, request: Callable[[], EvaluateRequest | str]) -> None:
        self._request = request
        self.scores, self.listed = ElidedLabel(role="heading"), ElidedLabel(role="small")
        self.matrix, self.table = HeatMap("Confusion matrix"), TableView("Examples", grows=False)
        self._back = button("Worst mistakes", self._show_worst)
        self._matrix_card = Card(self.matrix)
        examples = Card(row(self.listed, self._back, stretch=self.listed), self.table, stretch=self.table)
        halves = shares((self._matrix_card, 2), (examples, 4))
        super().__init__(page, column(self.scores, halves, stretch=halves, spacing=4))
        self._outcomes: Sequence[Outcome] = ()
        self._classes: Sequence[str] = ()
        self.matrix.activated.connect(self._show_cell)

    def request(self) -> EvaluateRequest | str:
        return self._request()

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Evaluated)
        self._outcomes = sorted(event.outcomes, key=lambda each: -each.badness)
        scores = " · ".join(metric_text(*metric) for metric in event.metrics.items())
        self.scores.setText(f"{scores}, on {counted(event.examples, 'example')} of {event.source}")
        pairs = Counter(pair for each in event.outcomes for pair in each.confusions)
        confused = Counter[str]()
        for (expected, got), count in pairs.items():
            confused.update(dict.fromkeys((expected, got), count * (expected != got)))
        self._classes = classes = in_order(name for name, _ in confused.most_common(_MOST_CLASSES))
        if len(confused) > len(classes):
            self.scores.setText(
                f"{self.scores.text()}. The matrix has the {len(classes)} most confused classes."
            )
        self._matrix_card.setVisible(bool(pairs))
        if pairs:
            counts = np.array([[pairs[expected, got] for got in classes] for expected in classes])
            totals = Counter(expected for each in event.outcomes for expected, _ in each.confusions)
            self.matrix.set_matrix(
                Matrix(
                    counts / np.array([[max(1, totals[name])] for name in classes]),
                    classes,
                    classes,
                    "Expected",
                    "Predicted",
                    lambda expected, got: str(counts[expected, got] or ""),
                    widest_text=str(counts.max()) + "0",
                    values=counts,
                )
            )
        self._show_worst()

    def _show_worst(self) -> None:
        wrong = [each for each in self._outcomes if not each.right]
        hint = " Click a cell (shaded by its row's share) for its examples." if self._classes else ""
        self._list(wrong, f"The worst first.{hint}" if wrong else f"No mistakes.{hint}")
        self._back.hide()

    def _show_cell(self, cell: Cell) -> None:
        pair = self._classes[cell[0]], self._classes[cell[1]]
        chosen = [each for each in self._outcomes if pair in each.confusions]
        self._list(chosen, f"{counted(len(chosen), 'example')} with “{pair[0]}” taken for “{pair[1]}”")
        self._back.show()

    def _list(self, outcomes: Sequence[Outcome], caption: str) -> None:
        self.listed.setText(caption)
        sure = any(each.confidence is not None for each in self._outcomes)
        headings = ("Text", "Expected", "Predicted", *(["Sure"] if sure else []))
        self.table.show_rows(headings, len(outcomes), lambda index: _cells(outcomes[index]), wide=0)


def _cells(outcome: Outcome) -> tuple[str, ...]:
    example = outcome.example
    expected, predicted = outcome.differences or (example.target, outcome.predicted)
    text = example.text if example.pair is None else f"{example.text}  ‖  {example.pair}"
    return text, expected, predicted, "" if outcome.confidence is None else percent(outcome.confidence)
