"""How a trained model does: its scores, its weak classes, its confusions, and its worst mistakes."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtWidgets import QBoxLayout, QPlainTextEdit, QStackedWidget

from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, IdChoice, button, column, described, finding, label, row
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.heat_map import Cell, HeatMap, Matrix
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.pointer_hints import pointer_hint
from app.widgets.sorted_table import SortedTable
from app.widgets.table_view import TableView
from core.jobs.events import Event
from core.jobs.wording import counted, percent
from core.tasks.errors import TOP, ClassScore, Confusion, Errors
from core.tasks.evaluated import Evaluated
from core.tasks.requests import EvaluateRequest
from core.tasks.results import NO_LABEL, Outcome
from core.tasks.spec import metric_text

_VIEWS = {
    "matrix": "Matrix",
    "classes": "Classes",
    "confused": "Confused pairs",
    "handoff": "Hand to a person",
}
_MOST_SCROLLED = 12  # classes; a larger matrix is shrunk until all of it is in sight
_REST = Series("", 0)


class MistakesView(LiveView):
    shows = Evaluated

    def __init__(self, page: Page, request: Callable[[], EvaluateRequest | str]) -> None:
        self._request, self._errors = request, Errors(())
        self._listed: Sequence[Outcome] = ()
        self.scores, self.listed = finding(), ElidedLabel(role="small")
        self.scores.setMinimumWidth(1)
        self.matrix, self.table = HeatMap("Confusion matrix"), TableView("Examples", grows=False)
        self.classes: SortedTable[ClassScore] = SortedTable(
            "Scores by class", ("Class", "Examples", "Precision", "Recall", "F1"), [0], first=4
        )
        self.confused: SortedTable[Confusion] = SortedTable(
            "Confused pairs", ("Expected", "Predicted", "Times"), [0, 1], first=2
        )
        self.confused.sort_by(2, falling=True)
        self.handoff = LinePlot("Texts handed to a person (%)", "Accuracy on the rest (%)", (0, 100))
        self.view = IdChoice("Errors by", _VIEWS, "Choose a cell, a class or a pair to see its examples.")
        self.about, self._views = label(role="small", wrap=True), QStackedWidget()
        self.about.setMinimumWidth(1)
        for each in (self.matrix, self.classes, self.confused, self.handoff):
            self._views.addWidget(each)
        self.pointed = ElidedLabel(role="small")
        top = row(self.view, self.pointed, stretch=self.pointed)
        self._overview = Card(top, self._views, self.about, stretch=self._views)
        self.reading = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The chosen example")
        self._back = button("Worst mistakes", self._show_worst)
        listing = shares((self.table, 2), (self.reading, 1), across=False)
        examples = Card(row(self.listed, self._back, stretch=self.listed), listing, stretch=listing)
        self._halves = halves = shares((self._overview, 2), (examples, 3))
        super().__init__(page, column(self.scores, halves, stretch=halves, spacing=4))
        self._is_view_chosen = False
        self.view.activated.connect(lambda: setattr(self, "_is_view_chosen", True))
        self.view.currentIndexChanged.connect(self._show_view)
        self.matrix.activated.connect(lambda cell: self._show_pair(*self._pair_at(cell)))
        self.matrix.pointed.connect(self._describe_cell)
        self.classes.item_chosen.connect(self._show_class)
        self.confused.item_chosen.connect(lambda each: self._show_pair(each.expected, each.predicted))
        self.table.row_chosen.connect(lambda at: self.reading.setPlainText(_in_full(self._listed[at])))

    def request(self) -> EvaluateRequest | str:
        return self._request()

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Evaluated)
        self._errors = errors = Errors(event.outcomes)
        scores = [metric_text(*metric) for metric in event.metrics.items()]
        scores += [] if errors.top_accuracy is None else [f"Top {TOP} {errors.top_accuracy:.1%}"]
        examples = f"{counted(event.examples, 'example')} of {event.source}"
        self.scores.setText(
            f"{examples}. They helped to choose the model, so its score is under Result."
            if event.chose_model
            else f"{' · '.join(scores)}, on {examples}"
        )
        self._overview.setVisible(bool(errors.pairs))
        if errors.pairs:
            self._show_matrix()
            self.classes.show_items(errors.classes, lambda each: tuple(vars(each).values()))
            self.confused.show_items(errors.confused, lambda each: tuple(vars(each).values()))
            self._show_handoff()
            if not self._is_view_chosen:  # a large matrix cannot be read
                is_large = len(errors.classes) > _MOST_SCROLLED and errors.confused
                self.view.setCurrentIndex(self.view.findData("confused" if is_large else "matrix"))
            self._show_view()
        else:
            self._stack(wide=False)
        self._show_worst()

    def _stack(self, *, wide: bool) -> None:
        """A table of classes needs the whole width, and a matrix or a plot the whole height."""
        across, down = QBoxLayout.Direction.LeftToRight, QBoxLayout.Direction.TopToBottom
        self._halves.setDirection(down if wide else across)

    def _show_matrix(self) -> None:
        labels, counts = self._errors.matrix
        totals = np.array([[max(1, self._errors.expected[name])] for name in labels])
        is_large = len(labels) > _MOST_SCROLLED
        self.matrix.show_whole(is_large)
        self.matrix.set_matrix(
            Matrix(
                (counts / totals) ** (0.5 if is_large else 1),  # or one mistake in a tiny cell would not show
                labels,
                labels,
                "Expected",
                "Predicted",
                lambda expected, got: str(counts[expected, got] or ""),
                widest_text=str(counts.max()) + "0",
                values=counts,
            )
        )

    def _show_handoff(self) -> None:
        points = self._errors.handoff
        accuracies = [100 * each.accuracy for each in points]
        self.handoff.show_lines({_REST: ([100 * each.share for each in points], accuracies)})
        self.handoff.set_x_range(0, 100)
        self.handoff.set_y_range(min([95, *accuracies]), 100)
        self.handoff.set_table(("Share handed over", "Confidence below", "Accuracy on the rest"), points)

    def _show_view(self) -> None:
        errors, view = self._errors, self.view.currentData()
        self._views.setCurrentIndex(self.view.currentIndex())
        self._stack(wide=view in ("classes", "confused"))
        said = pointer_hint("Click a heading to sort.")
        if view == "matrix":
            some = len(errors.matrix[0]) < len(errors.classes)
            said = (
                f"The {len(errors.matrix[0])} most confused classes."
                if some
                else pointer_hint("Click a cell for its examples.")
            )
        elif view == "handoff":
            point = next((each for each in errors.handoff if each.share >= 0.095), None)
            said = "This model gives no confidence to go by."
            if point:
                said = f"Hand over {point.share:.0%} (under {point.confidence:.0%} sure)"
                said += f", and {point.accuracy:.1%} of the rest are right."
            if errors.calibration_error is not None:
                said += f" Calibration error {errors.calibration_error:.1%}."
        if view != "handoff" and any(NO_LABEL in pair for pair in errors.pairs):
            said += f" “{NO_LABEL}” stands beside a label that was missed, or wrongly given."
        self.about.setText(said)

    def _pair_at(self, cell: Cell) -> tuple[str, str]:
        labels = self._errors.matrix[0]
        return labels[cell[0]], labels[cell[1]]

    def _describe_cell(self, cell: Cell | None) -> None:
        if cell is None:
            self.pointed.setText("")
        else:
            pair = self._pair_at(cell)
            self.pointed.setText(f"{self._errors.pairs[pair]:,}: {pair[0]} → {pair[1]}")

    def _show_worst(self) -> None:
        wrong = self._errors.mistakes
        self._list(wrong, "The worst first." if wrong else "No mistakes.")
        self._back.hide()

    def _show_pair(self, expected: str, predicted: str) -> None:
        chosen = [each for each in self._errors.outcomes if (expected, predicted) in each.confusions]
        self._list(chosen, f"{counted(len(chosen), 'example')} with “{expected}” taken for “{predicted}”")

    def _show_class(self, score: ClassScore) -> None:
        chosen = [
            each
            for each in self._errors.mistakes
            if any(score.label in pair and pair[0] != pair[1] for pair in each.confusions)
        ]
        self._list(chosen, f"{counted(len(chosen), 'mistake')} about “{score.label}”")

    def _list(self, outcomes: Sequence[Outcome], caption: str) -> None:
        self._listed = outcomes
        self.listed.setText(caption)
        self._back.show()
        headings = ("Text", "Expected", "Predicted", *["Confidence"] * bool(self._errors.handoff))
        self.table.show_rows(headings, len(outcomes), lambda index: _cells(outcomes[index]), wide=(0, 1, 2))
        self.reading.setPlainText(_in_full(outcomes[0]) if outcomes else "")
        self.table.mark_row(0)


def _cells(outcome: Outcome) -> tuple[str, ...]:
    example = outcome.example
    expected, predicted = outcome.differences or (example.target, outcome.predicted)
    text = example.text if example.pair is None else f"{example.text}  ‖  {example.pair}"
    return text, expected, predicted, "" if outcome.confidence is None else percent(outcome.confidence)


def _in_full(outcome: Outcome) -> str:
    text, expected, predicted, _ = _cells(outcome)
    top = ", ".join(f"{label} {percent(chance)}" for label, chance in outcome.bars[:TOP])
    lines = [
        text,
        f"Expected: {expected}" * bool(expected),
        f"Predicted: {predicted}" * bool(outcome.labels or not top),
    ]
    return "\n".join(filter(None, [*lines, f"Most probable: {top}" * bool(top)]))
