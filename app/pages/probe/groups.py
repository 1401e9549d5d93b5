"""Each model's score in each group, with intervals and a paired test."""

import math
from itertools import combinations

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.pages.probe.scorer import Scorer
from app.widgets.cards import Card, Results
from app.widgets.controls import column, holder, label
from app.widgets.plots.grouped_intervals import GroupedIntervals
from app.widgets.plots.interval_plot import Measurement
from app.widgets.plots.plot import Series
from app.widgets.table_view import TableView
from core.data.probe_sets.items import SetKind
from core.probing.sets.tally import Tally
from core.probing.sets.wording import (
    MEASURES,
    describe_estimate,
    describe_tally,
    describe_test,
    in_shown_units,
)

_MOST_DRAWN, _ROWS_IN_SIGHT, _MOST_LISTED = 10, 6, 500


class ScoresView(QWidget):
    """It is drawn only while it can be seen."""

    def __init__(self, scorer: Scorer, content: QWidget) -> None:
        super().__init__()
        self.scorer, self.results = scorer, Results(content)
        self.setLayout(column(self.results))
        scorer.changed.connect(self._refresh)

    def show_scores(self, kind: SetKind) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        scorer = self.scorer
        if not self.isVisible():
            return
        if scorer.probe_set is None:
            self.results.show_hint("Type a set on the left, or open one.")
        elif not scorer.tallies:
            self.results.show_hint("Scores appear here once there is a model.")
        elif any(each.scores for each in scorer.tallies):
            self.results.show_view()
            self.show_scores(scorer.probe_set.kind)
        else:
            self.results.show_hint(
                "Scoring…" if scorer.busy else "Press Score. You can stop at any time, and go on later."
            )


class GroupsView(ScoresView):
    def __init__(self, scorer: Scorer) -> None:
        self.plot, self.table = GroupedIntervals(), TableView("Scores by group", grows=False)
        self.verdict = label(role="small", wrap=True)
        self.verdict.setMinimumWidth(1)
        chart = Card(self.plot, self.verdict, stretch=self.plot)
        super().__init__(scorer, holder(column(chart, self.table, stretch=chart)))

    def show_scores(self, kind: SetKind) -> None:
        tallies = self.scorer.tallies
        names = list(tallies[0].probe_set.groups)
        groups: list[str | None] = [None, *(names[:_MOST_LISTED] if len(names) > 1 else ())]
        found = {group: [tally.estimate(group) for tally in tallies] for group in groups}
        said = [line for tally in tallies for line in describe_tally(tally)]
        if kind is not SetKind.SENTENCES:
            said += [
                describe_test(*pair) for pair in combinations(tallies, 2) if _are_compared(self.scorer, *pair)
            ]
        elif len(tallies) > 1:
            said.append("Compare bits only between models of one kind: an encoder sees both sides of a word.")
        drawn = groups
        if len(groups) > _MOST_DRAWN + 1:
            sign = -1 if kind is SetKind.SENTENCES else 1
            firsts = {group: found[group][0] for group in groups[1:]}
            drawn = [
                None,
                *sorted(
                    firsts, key=lambda each: sign * firsts[each].value if firsts[each].items else math.inf
                ),
            ]
            drawn = drawn[: _MOST_DRAWN + 1]
            said.append(
                f"The plot has the worst {_MOST_DRAWN} groups, "
                f"and the table {len(groups) - 1:,} of {len(names):,}."
            )
        values = {
            Series(tally.name, number): [
                Measurement(*in_shown_units(kind, found[group][number])) for group in drawn
            ]
            for number, tally in enumerate(tallies)
        }
        highest = None if kind is SetKind.SENTENCES else 100
        chance = 50 if kind is SetKind.PAIRS else None
        self.plot.show_values([group or "All" for group in drawn], values, MEASURES[kind], highest, chance)
        self.verdict.setText("\n".join(said))
        self.verdict.setVisible(bool(said))
        rows = [
            (
                group or "All",
                _counts([each.items for each in own]),
                *(describe_estimate(kind, each) for each in own),
            )
            for group, own in found.items()
        ]
        scrolled = self.table.verticalScrollBar().value()
        self.table.show_rows(
            ("Group", "Scored", *(each.name for each in tallies)),
            len(rows),
            rows.__getitem__,
            [0, *range(2, 2 + len(tallies))],
        )
        self.table.fit_rows(min(len(rows), _ROWS_IN_SIGHT))
        self.table.verticalScrollBar().setValue(scrolled)


def _counts(counts: list[int]) -> str:
    return "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _are_compared(scorer: Scorer, first: Tally, second: Tally) -> bool:
    """A model with units off is set against itself, and the intact models against each other."""
    one, other = (scorer.subjects[scorer.tallies.index(each)] for each in (first, second))
    return one.model == other.model or not (one.ablate or other.ablate)
