"""What removing each head does to a test set's score, and a test of the worst on unseen items."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from app.pages.inside.causes.maps import EffectsCard
from app.widgets.cards import Card, Results, shares
from app.widgets.controls import (
    ElidedLabel,
    as_caption,
    button,
    column,
    holder,
    label,
    menu_button,
    named,
    row,
    shortened,
)
from app.widgets.forms.file_dialogs import ask_for_files
from app.widgets.forms.set_sources import source_of, source_title, starter_set, stored_source
from app.widgets.option_controls import Controls
from app.widgets.page import Page
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from app.widgets.progress import describe
from app.widgets.state import Fields, Value
from core.data.probe_sets.items import SetSource
from core.interpret.causes.requests import RankHeadsRequest
from core.interpret.causes.results import CONTROLS, HeadsRanked
from core.interpret.causes.wording import MARGINS, describe_ranking
from core.jobs.events import Event, Progress
from core.jobs.wording import counted
from core.lanes import Lane
from core.models.sources.catalogue import model_title
from core.probing.sets.results import SCORINGS, Scoring

_HINT = (
    "Press Run. Each head in turn is removed on half of a test set. The most harmful are then removed "
    "together on the other half, beside heads chosen at random.\n"
    "To write a set of your own, use the Probe page."
)
_WAITING = "The chosen heads are tested here, on the other half, once the map is whole."
_INTACT = Series("Intact", 0, dashed=True)
_CHOSEN = Series("Without the chosen", 1)
_RANDOM = Series("Without random", 2, symbols=True)


class WhichHeadsView(QWidget):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page, self.source, self._model = page, starter_set(), ""
        self._scoring: Scoring = "word-l2r"
        self._asked: RankHeadsRequest | None = None
        self.ranked: HeadsRanked | None = None
        sets = [("Starter set", lambda: self.open(starter_set())), ("Open files…", self._ask_for_files)]
        self.set_button = menu_button("Test set", sets, "Or send one from the Probe page, under More.")
        self._controls = controls = Controls(RankHeadsRequest)
        self.items, self.heads, self.seed = map(controls.whole, ("items", "heads", "seed"))
        self.fill = controls.menu("ablation", {"zero": "zero", "mean": "their mean"})
        self.seed.setMaximumWidth(80)
        self.status = ElidedLabel(role="small")
        self.run_button = button("Run", self._run_or_stop, role="primary")
        self.effects = EffectsCard(page, "Effect of removing each head")
        self.plot = LinePlot("Random choice, the most harmful first", "Mean, in nats", (0, 1))
        self.verdict = label(wrap=True)
        self.switch_button = button(
            "Switch these off", self._switch_off, "On every page, until you switch them on."
        )
        test = Card(self.plot, self.verdict, row(self.switch_button, None), stretch=self.plot)
        self.results = Results(holder(shares((self.effects, 3), (test, 2))), _HINT)
        boxes = map(named, (self.items, self.heads, self.fill, self.seed))
        tools = row(self.set_button, *boxes, self.status, self.run_button, stretch=self.status, spacing=12)
        self.setLayout(column(tools, self.results, stretch=self.results))
        self.job = page.slot(Lane.LONG)
        self.job.received.connect(self._on_event)
        for signal in (
            *controls.signals,
            page.picker.changed,
            page.context.settings_changed,
            page.context.switches.changed,
            self.job.ended,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._page.notices.set_muted(self.job, False)

    def hideEvent(self, event: QHideEvent) -> None:
        self._page.notices.set_muted(self.job, not event.spontaneous())  # that is, not if minimised

    def fields(self) -> Fields:
        def score_by(scoring: Scoring) -> None:
            self._scoring = SCORINGS[SCORINGS.index(scoring)]
            self._refresh()

        return {
            "set": Value(lambda: stored_source(self.source), lambda stored: self.open(source_of(stored))),
            "scoring": Value(lambda: self._scoring, score_by),
            "items": self.items,
            "chosen_heads": self.heads,
            "ablation": self.fill,
            "seed": self.seed,
        }

    def open(self, source: SetSource) -> None:
        self.source = source
        self._refresh()

    def open_files(self, paths: Sequence[Path]) -> None:
        if paths:
            self.open(SetSource(tuple(path.absolute() for path in paths)))

    def _ask_for_files(self) -> None:
        self.open_files(ask_for_files(self, "Minimal pairs, cloze items or sentences"))

    def request(self) -> RankHeadsRequest | None:
        if (model := self._page.picker.model) is None:
            return None
        settings: dict[str, Any] = self._controls.read() | {
            "compute": self._page.compute,
            "ablate": self._page.off,
        }
        return RankHeadsRequest(model, self.source, scoring=self._scoring, **settings)

    @property
    def answered_request(self) -> RankHeadsRequest | None:
        return self._asked if self.ranked else None

    def run(self) -> bool:
        self._asked, self._model, self.ranked = self.request(), self._page.picker.name, None
        if self._asked:
            self.job.start(self._asked)
            self.results.show_hint("Starting, after any other long work that is under way…")
        self._refresh()
        return self._asked is not None

    def _stops(self) -> bool:
        return self.job.busy and self._asked == self.request()

    def _run_or_stop(self) -> None:
        (self.job.cancel if self._stops() else self.run)()

    def _refresh(self) -> None:
        self.set_button.setText(as_caption(shortened(self, source_title(self.source), 170)))
        self.run_button.setText("Stop" if self._stops() else "Run")
        self.run_button.setEnabled(self.request() is not None)
        if self._asked and self._asked != self.request():
            self.status.setText("Changed: press Run")
        elif self.job.progress:
            self.status.setText(describe(self.job.progress))
        else:
            self.status.setText("Stopped" if self.ranked and len(self.ranked.controls) < CONTROLS else "")
        if not self.job.busy and not self.ranked:
            self.results.show_hint(_HINT)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._refresh()
            if not self.ranked:
                self.results.show_hint(describe(event))
        elif isinstance(event, HeadsRanked):
            self.ranked = event
            self.results.show_view()
            half = counted(event.halves[0], event.kind.noun)
            self.effects.title.setText(
                f"{model_title(self._model)}: change in {MARGINS[event.kind]} without each head, on {half}"
            )
            self.effects.show_maps(event.maps, self._model, of_heads=True)
            self._show_test(event)

    def _show_test(self, ranked: HeadsRanked) -> None:
        self.verdict.setText(describe_ranking(ranked) or _WAITING)
        self.switch_button.setEnabled(bool(ranked.chosen))
        controls, ends = sorted(each.margin for each in ranked.controls), [1, CONTROLS]
        lines: dict[Series, tuple[Sequence[float], Sequence[float]]] = {}
        if ranked.intact and ranked.without:
            lines = {
                _INTACT: (ends, [ranked.intact.margin] * 2),
                _CHOSEN: (ends, [ranked.without.margin] * 2),
            }
            lines[_RANDOM] = range(1, len(controls) + 1), controls
        values = [value for _, own in lines.values() for value in own] or [0.0, 1.0]
        self.plot.show_lines(lines)
        self.plot.set_x_range(*ends)
        self.plot.set_y_range(min(values) - 0.05, max(values) + 0.05)

    def _switch_off(self) -> None:
        if self.ranked:
            switches = self._page.context.switches
            switches.set_off(self._model, (*switches.off(self._model), *self.ranked.units))
