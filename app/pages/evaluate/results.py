"""The table of systems, and whether their differences can be trusted."""

from collections.abc import Mapping, Sequence

from app.pages.evaluate.state import EvaluationState
from app.widgets.cards import Card, shares
from app.widgets.controls import ElidedLabel, column, label
from app.widgets.live_view import LiveView
from app.widgets.plots.interval_plot import IntervalPlot, Measurement
from app.widgets.table_view import TableView
from core.evaluation.comparison import short_names
from core.evaluation.metrics.definitions import Measured, Metric
from core.evaluation.statistics.standings import Standings, StandingsRequest, SystemPair
from core.jobs.events import Event
from core.jobs.wording import listed

_FIT_ACROSS = 5  # systems; more are scrolled, and leave their intervals to the plot
_PAIR_COLUMNS = ("Ahead", "Behind", "Difference", "95% interval", "p", "Clear?", "Won–tied–lost", "Win rate")
_HOW_TESTED = (
    "The interval is a paired bootstrap over items. p is from a paired permutation test, and allows for "
    "the number of pairs (Holm). The win rate counts single items, with a tie as half."
)


class ResultsView(LiveView):
    shows = Standings

    def __init__(self, state: EvaluationState) -> None:
        self._state, self._chosen, self._about = state, "", ""
        self._shown: Sequence[Measured] = ()
        self.table = TableView("Each system under each metric, with half its 95% interval")
        self.plot, self.pairs = IntervalPlot("score", "system"), TableView("Paired tests", grows=False)
        self.verdict, self.signature = label(role="heading", wrap=True), ElidedLabel(role="small")
        self.verdict.setMinimumWidth(1)
        self._upper = shares((self.table, 3), (Card(self.plot), 2))
        lower = Card(self.verdict, self.pairs, self.signature, stretch=self.pairs)
        super().__init__(state.page, column(self._upper, lower, stretch=self._upper))
        self.table.row_chosen.connect(self._choose)
        for signal in (state.scored, state.rated, state.judges.changed):
            signal.connect(self.refresh)
            signal.connect(self._show_notes)

    def _choose(self, index: int) -> None:
        self._chosen = self._shown[index].metric.key
        self.refresh()

    def request(self) -> StandingsRequest | str:
        if self._state.opened is None:
            return "Open some outputs under Texts."
        self._state.score()
        if "overlap" in self._state.pending or not self._state.measured:
            return (
                "Scoring…"
                if self._state.pending
                else "Scoring was cancelled. Open the texts again to restart it."
            )
        return StandingsRequest(self._state.measured, self._chosen)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, Standings)
        chosen, systems = event.chosen, list(event.chosen.by_system)
        short = short_names(systems)
        if list(map(id, event.measured)) != list(map(id, self._shown)):
            self._shown = event.measured
            rows = [
                (each.metric.title_with_scale, *(_cell(event, each, system) for system in systems))
                for each in event.measured
            ]
            wide = range(1, len(systems) + 1) if len(systems) <= _FIT_ACROSS else ()
            tips = [each.metric.about for each in event.measured]
            self.table.show_rows(
                ("Metric (↑ more is better)", *short.values()), len(rows), rows.__getitem__, wide, tips
            )
            self.table.mark_row([each.metric for each in event.measured].index(chosen.metric))
        bounds = event.intervals[chosen.metric.key]
        self.plot.show_estimates(
            {
                system: Measurement(each.value, *(bounds[system] or ()))
                for system, each in chosen.by_system.items()
            },
            chosen.metric.title,
        )
        self.verdict.setText(event.verdict)
        pairs = [_pair_cells(chosen.metric, each, short) for each in event.pairs]
        self.pairs.show_rows(_PAIR_COLUMNS, len(pairs), pairs.__getitem__, (0, 1), [_HOW_TESTED] * len(pairs))
        self.pairs.setVisible(bool(pairs))
        self.pairs.fit_rows(min(len(pairs), 4))
        self._about = chosen.signature or chosen.metric.about
        self._show_notes()

    def _show_notes(self) -> None:
        """Also when a metric fails, which leaves the table as it is."""
        has_references = self._state.opened and any(
            item.references for item in self._state.opened.comparison.items
        )
        notes = [
            f"Still measuring {listed(self._state.pending)}." * bool(self._state.pending),
            "With no references, overlap and BERTScore cannot be measured." * (not has_references),
            self._about,
        ]
        self.signature.setText(" ".join(filter(None, notes)))


def _cell(standings: Standings, measured: Measured, system: str) -> str:
    bounds, metric = standings.intervals[measured.metric.key][system], measured.metric
    value = metric.text(measured.by_system[system].value)
    if bounds is None or len(measured.by_system) > _FIT_ACROSS:
        return value
    return f"{value} ± {metric.text((bounds.high - bounds.low) / 2)}"


def _pair_cells(metric: Metric, pair: SystemPair, names: Mapping[str, str]) -> Sequence[str]:
    value, _, bounds, p = pair.difference
    return (
        names[pair.first],
        names[pair.second],
        metric.text(value),
        " to ".join(map(metric.text, bounds)) if bounds else "–",
        "–" if p is None else f"{p:.3f}" if p >= 0.001 else "< 0.001",
        "too few items" if p is None else "yes" if pair.is_clear else "no",
        f"{pair.wins:,}–{pair.ties:,}–{pair.losses:,}",
        f"{pair.win_rate:.0%}",
    )
