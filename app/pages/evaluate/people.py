"""How far raters agree, where they do not, and how closely each metric follows them."""

import math
from collections.abc import Sequence

from PySide6.QtCore import Signal

from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import Card, shares
from app.widgets.controls import (
    button,
    choice,
    column,
    described,
    finding,
    named,
    row,
    set_options,
)
from app.widgets.live_view import LiveView
from app.widgets.plots.plot import Series
from app.widgets.plots.scatter_plot import Point, ScatterPlot
from app.widgets.table_view import TableView
from app.widgets.text.text_box import TextBox
from core.evaluation.comparison import Comparison, Unit, short_names
from core.evaluation.statistics.agreement import Agreement, AgreementRequest, Correlation
from core.evaluation.statistics.resampling import FEWEST_ITEMS
from core.jobs.events import Event
from core.jobs.wording import counted

_ALPHA = (
    "Krippendorff's alpha: 1 − disagreement on the same text ÷ disagreement by chance. 1 is perfect "
    "agreement and 0 is chance. Ordinal uses only the order of the values, and interval their distances."
)


class PeopleView(LiveView):
    shows = Agreement
    example_wanted = Signal(object)

    def __init__(self, state: EvaluationState) -> None:
        self._state, self._metric = state, ""
        self._found: Agreement | None = None
        self._plotted: dict[Series, list[int]] = {}
        self._comparison: Comparison | None = None  # the one shown, which may lag behind the open one
        self._short: dict[str, str] = {}
        self.chosen: Unit | None = None
        self.criterion = choice("Criterion", (), "Whose ratings to show.")
        self.summary = finding(wrap=False)
        self.correlations = TableView("Each metric against the mean rating", grows=False)
        self.disputes = TableView("Rated texts, the most disputed first", grows=False)
        self.plot = ScatterPlot("score", "mean rating", clickable=True)
        self.texts = TextBox(
            "The chosen texts", "Click a point or a row to read its texts.", lines=5, max_lines=5
        )
        self.texts.setReadOnly(True)
        self.texts.setProperty("role", "compact")
        self._explain = button(
            "Explain its scores", lambda: self.example_wanted.emit(self.chosen), "Open it under Examples."
        )
        top = row(named(self.criterion), self.summary, self._explain, stretch=self.summary, spacing=14)
        left = column(self.correlations, self.disputes, stretch=self.disputes)
        self._plot_card = Card(self.plot)
        right = column(self._plot_card, self.texts, stretch=self._plot_card)
        right.addStretch(0)  # holds the texts at the top when there is no plot
        halves = shares((left, 1), (right, 1))
        super().__init__(state.page, column(top, halves, stretch=halves))
        self.correlations.row_chosen.connect(self._choose_metric)
        self.disputes.row_chosen.connect(self._choose_unit)
        self.plot.clicked.connect(lambda series, index: self._choose_unit(self._plotted[series][index]))
        for signal in (self.criterion.activated, state.scored, state.rated, state.judges.changed):
            signal.connect(self.refresh)

    def request(self) -> AgreementRequest | str:
        criteria = self._state.rated_criteria
        if not criteria:
            return (
                "Nothing has been rated yet. Rate some texts under Rate, or import sheets or a table of "
                "ratings there."
            )
        self._state.score()
        set_options(self.criterion, [each.name for each in criteria])
        return AgreementRequest(
            criteria[self.criterion.currentIndex()], self._state.ratings, self._state.automatic
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Agreement)
        assert self._state.opened
        self._found, self._comparison = event, self._state.opened.comparison
        self._short = short_names(self._comparison.systems)
        facts = [counted(len(event.units), "rated item"), counted(len(event.raters), "rater")]
        facts += [
            f"alpha {value:.4f} ({level})" for level, value in event.alphas.items() if value is not None
        ]
        self.summary.setText(" · ".join(filter(None, [*facts, event.caveat])))
        described(self.summary, "Agreement", f"{self.summary.text()}\n{_ALPHA}")
        rows = [_correlation_cells(each) for each in event.correlations] or [
            ("None", "–", "needs references", "–", "0")
        ]
        self.correlations.show_rows(
            ("Metric", "Spearman", "95% interval", "Pearson", "Items"), len(rows), rows.__getitem__, 2
        )
        self.correlations.fit_rows(len(rows))
        names = ("Item", "System", "Ratings, most disputed first")
        self.disputes.show_rows(names, len(event.units), self._dispute_cells, 2)
        keys = [each.metric.key for each in event.correlations]
        self._choose_metric(keys.index(self._metric) if self._metric in keys else 0)
        self._choose_unit(event.units.index(self.chosen) if self.chosen in event.units else 0)

    def _verdicts(self, index: int) -> str:
        assert self._found
        unit = self._found.units[index]
        winners = {1.0: unit.system, 0.5: "same", 0.0: unit.against} if unit.against else {}
        ordered = sorted(self._found.values[index].items(), key=lambda each: each[1])
        return ", ".join(f"{winners.get(value, format(value, 'g'))} ({rater})" for rater, value in ordered)

    def _dispute_cells(self, index: int) -> Sequence[str]:
        assert self._found
        unit = self._found.units[index]
        return str(unit.item + 1), self._systems(unit), self._verdicts(index)

    def _systems(self, unit: Unit) -> str:
        return " against ".join(self._short[system] for system in unit[1:] if system)

    def _choose_metric(self, index: int) -> None:
        found = self._found
        self._plotted = {}
        self._plot_card.setVisible(bool(found and found.correlations))
        if not found or not found.correlations:
            self.plot.set_points({})
            return
        metric, scores = found.correlations[index][:2]
        self._metric, groups = metric.key, dict[str, list[int]]()
        for place, unit in enumerate(found.units):
            if not math.isnan(scores[place]):
                groups.setdefault(self._systems(unit), []).append(place)
        systems = list(self._short.values())
        names = systems if groups.keys() <= set(systems) else sorted(groups)  # the colours of Results
        self._plotted = {
            Series(name, colour): groups[name] for colour, name in enumerate(names) if name in groups
        }
        self.correlations.mark_row(index)
        is_pair = found.criterion.kind == "pair"
        self.plot.set_labels(
            metric.title + " of the first, less that of the second" * is_pair,
            "share that prefer the first" if is_pair else "mean rating",
        )
        self.plot.set_points(
            {
                series: [
                    Point(scores[at], found.means[at], about=f"item {found.units[at].item + 1}")
                    for at in places
                ]
                for series, places in self._plotted.items()
            }
        )
        shown = [scores[at] for places in groups.values() for at in places]
        self.plot.set_ranges((min(shown), max(shown)), (found.criterion.lowest, found.criterion.highest))
        if self.chosen in found.units:
            self._choose_unit(found.units.index(self.chosen))

    def _choose_unit(self, index: int) -> None:
        found, comparison = self._found, self._comparison
        if found is None or comparison is None:
            return
        self.chosen = unit = found.units[index]
        item, outputs = comparison.items[unit.item], comparison.outputs
        lines = [(system, (outputs[system][unit.item] or "").strip()) for system in unit[1:] if system]
        lines += [
            ("Ratings", self._verdicts(index)),
            *(("Reference", each) for each in item.references),
            ("Input", item.input),
        ]
        self.texts.setPlainText("\n".join(f"{name}: {text}" for name, text in lines if text))
        self._explain.setEnabled(outputs[unit.system][unit.item] is not None)
        self.disputes.mark_row(index)
        places = ((series, own.index(index)) for series, own in self._plotted.items() if index in own)
        self.plot.ring(next(places, None))


def _correlation_cells(found: Correlation) -> Sequence[str]:
    if found.spearman is None or found.interval is None:
        why = f"needs {FEWEST_ITEMS} items" if found.items < FEWEST_ITEMS else "nothing varies"
        return found.metric.title, "–", why, "–", f"{found.items:,}"
    bounds = f"{found.interval.low:.2f} to {found.interval.high:.2f}"
    return found.metric.title, f"{found.spearman:.3f}", bounds, f"{found.pearson:.3f}", f"{found.items:,}"
