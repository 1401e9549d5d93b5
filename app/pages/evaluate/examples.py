"""Every output, ordered by any metric, and why one of them scored as it did."""

import math
from collections.abc import Sequence

from app.pages.evaluate.breakdown import AlignmentCard, gram_choice, show_values
from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import Card, shares
from app.widgets.controls import choice, column, named, row, set_options
from app.widgets.forms.parts import form
from app.widgets.live_view import LiveView
from app.widgets.table_view import TableView
from app.widgets.text.text_box import TextBox
from core.evaluation.comparison import Unit, short_names
from core.evaluation.metrics.explanations import Explained
from core.evaluation.requests import ExplainRequest
from core.jobs.events import Event

_ORDERS = {"as given": 0, "lowest first": 1, "highest first": -1}


class ExamplesView(LiveView):
    shows = Explained

    def __init__(self, state: EvaluationState) -> None:
        self._state = state
        self._units: list[Unit] = []
        self._listed: object = None
        self.chosen: Unit | None = None
        self.score = choice("Metric", (), "The score to list beside each output.")
        self.order, self.grams = choice("Order", _ORDERS, "Of the list, by that score."), gram_choice()
        self.list = TableView("Outputs", grows=False)
        self.values = TableView("The chosen output's metrics", grows=False)
        self.input, self.references, self.output = boxes = [
            TextBox(name, "None", lines=1, max_lines=lines)
            for name, lines in (("Input", 2), ("Reference", 3), ("Output", 3))
        ]
        for box in boxes:
            box.setReadOnly(True)
        self.alignment = AlignmentCard("output")
        below = shares((self.values, 3), (self.alignment, 7))
        listing = column(row(named(self.score), named(self.order), None), self.list, stretch=self.list)
        detail = column(Card(form(*boxes), row(None, named(self.grams))), below, stretch=below)
        super().__init__(state.page, shares((listing, 2), (detail, 3)))
        self.list.row_chosen.connect(lambda index: self._choose(self._units[index]))
        state.replaced.connect(lambda: self._choose(None))
        for signal in (
            self.score.activated,
            self.order.activated,
            self.grams.activated,
            state.scored,
            state.rated,
            state.judges.changed,
        ):
            signal.connect(self.refresh)

    def open(self, unit: Unit) -> None:
        self._listed = None
        self._choose(Unit(unit.item, unit.system))

    def _choose(self, unit: Unit | None) -> None:
        self.chosen = unit
        self.refresh()

    def request(self) -> ExplainRequest | str:
        if self._state.opened is None:
            return "Open some outputs under Texts."
        self._state.score()
        self._list()
        if self.chosen is None:
            return "These ratings came with no outputs."
        comparison = self._state.opened.comparison
        item = comparison.items[self.chosen.item]
        text = comparison.outputs[self.chosen.system][self.chosen.item] or ""
        return ExplainRequest(item, (text,), self._state.judges.chosen(), self.grams.currentIndex() + 1)

    def _list(self) -> None:
        assert self._state.opened
        comparison = self._state.opened.comparison
        options = {each.metric.title: each for each in self._state.measured if each.metric.direction}
        set_options(self.score, list(options))
        measured, sign = options.get(self.score.currentText()), _ORDERS[self.order.currentText()]
        if self._listed == (comparison, id(measured), sign) and self.chosen:
            return
        self._listed = comparison, id(measured), sign

        def score(unit: Unit) -> float:
            return float(measured.by_system[unit.system].each[unit.item]) if measured else math.nan

        units = [
            Unit(item, system)
            for item in range(len(comparison.items))
            for system, outputs in comparison.outputs.items()
            if outputs[item] is not None
        ]
        if sign:
            units.sort(key=lambda unit: math.inf if math.isnan(score(unit)) else sign * score(unit))
        self._units, short = units, short_names(comparison.systems)

        def cells(index: int) -> Sequence[str]:
            item, system, _ = unit = units[index]
            value = measured.metric.text(score(unit)) if measured else ""
            return str(item + 1), short[system], value, (comparison.outputs[system][item] or "").strip()

        self.list.show_rows(("Item", "System", "Score", "Output"), len(units), cells, 3)
        if self.chosen not in units:
            self.chosen = units[0] if units else None
        if self.chosen:
            self.list.mark_row(units.index(self.chosen))

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Explained)
        assert isinstance(self.asked, ExplainRequest)
        item, (explanation,) = self.asked.item, event.outputs
        self.input.setPlainText(item.input)
        self.output.setPlainText(self.asked.outputs[0])
        self.output.highlight(explanation.in_output)
        self.references.setPlainText("\n".join(item.references))
        spans, offset = [], 0
        for text, own in zip(item.references, explanation.in_references, strict=True):
            spans += [(offset + start, offset + end) for start, end in own]
            offset += len(text) + 1
        self.references.highlight(spans)
        show_values(self.values, ["Value"], event.outputs)
        self.alignment.show_alignment(explanation.alignment)
