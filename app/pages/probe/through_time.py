"""The set's score at each snapshot of a model's pre-training, as a curve for each group."""

import math
from collections.abc import Callable
from contextlib import suppress

from PySide6.QtCore import QTimer

from app.widgets.cards import Card
from app.widgets.controls import ElidedLabel, button, row
from app.widgets.live_view import LiveView
from app.widgets.page import Page
from app.widgets.plots.line_plot import LinePlot
from app.widgets.plots.plot import Series
from core.data.probe_sets.items import ProbeSet, SetKind
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Progress
from core.jobs.requests import Request
from core.jobs.wording import counted, file_size
from core.lanes import Lane
from core.models.inspection import FetchEachRequest
from core.models.sources.catalogue import find_preset, hub_snapshots, model_title
from core.models.sources.locating import downloaded
from core.models.sources.snapshots import USUAL_HUB_STEPS, snapshots_of
from core.probing.sets.requests import ThroughTimeRequest
from core.probing.sets.results import Scoring, StepScored
from core.probing.sets.wording import MEASURES, in_shown_units

_POLL_MILLISECONDS = 2000  # a run may be training, here or in another program
_MOST_CURVES = 7
_ALL = Series("All", 8, symbols=True)


class ThroughTimeView(LiveView):
    shows = StepScored

    def __init__(self, page: Page, asking: Callable[[], tuple[ProbeSet | None, Scoring]]) -> None:
        self.plot, self.about = LinePlot("Step", "Accuracy (%)"), ElidedLabel(role="muted")
        self.download = button("Download", self._download_or_cancel, "Each snapshot is a whole model.")
        self.download.hide()
        super().__init__(page, Card(self.plot), row(self.about, self.download, stretch=self.about))
        self._asking, self.points = asking, dict[int, StepScored]()
        self._subject: object = None
        self._snapshots: dict[int, str] = {}  # that are on this computer
        self._absent: list[str] = []
        self._fetch = page.slot(Lane.DOWNLOADS)
        self._fetch.received.connect(lambda event: None if isinstance(event, Progress) else self.refresh())
        self._fetch.ended.connect(page.context.refresh_models)
        self._poll = QTimer(self, interval=_POLL_MILLISECONDS)
        self._poll.timeout.connect(lambda: None if hub_snapshots(page.picker.name) else self.refresh())
        self._poll.start()
        for signal in (self._fetch.ended, self.job.finished, page.picker.changed, page.picker.chosen):
            signal.connect(lambda: self.refresh())

    def refresh(self) -> None:
        if not self.isVisible():
            return
        name = self.page.picker.name
        if (subject := (name, *self._asking(), self.page.compute)) != self._subject:
            self._subject, self.points, self.asked = subject, {}, None
            self.job.cancel()
        self._find_snapshots(name)
        # A job that is under way is left alone. New snapshots wait for its end.
        if not self.job.busy and (not self.points or self._snapshots.keys() - self.points.keys()):
            super().refresh()

    def _find_snapshots(self, name: str) -> None:
        self._snapshots, self._absent = {}, []
        with suppress(ClozelabError, OSError):  # the page's model says what is wrong with its folder
            self._snapshots = snapshots_of(name)
        if hub_snapshots(name):
            here = {step: each for step, each in self._snapshots.items() if downloaded(each)}
            self._absent = [self._snapshots[step] for step in USUAL_HUB_STEPS if step not in here]
            self._snapshots = here
        preset = find_preset(name)
        size = f" (about {file_size(preset.download_bytes * len(self._absent))})" if preset else ""
        self.download.setText(
            "Cancel" if self._fetch.busy else f"Download {counted(len(self._absent), 'snapshot')}{size}"
        )
        self.download.setVisible(bool(self._absent))
        self._describe()

    def _download_or_cancel(self) -> None:
        if self._fetch.busy:
            self._fetch.cancel()
        else:
            self._fetch.start(FetchEachRequest(list(self._absent), self.page.compute.precision))
            self.refresh()

    def request(self) -> Request | str:
        probe_set, scoring = self._asking()
        if probe_set is None:
            return "Type a set on the left, or open one."
        if not self._snapshots:
            return (
                "Download the snapshots, and each is scored as it arrives."
                if self._absent
                else "Choose one of your pre-training runs as the model, even while it trains, or pythia-70m."
            )
        wanted = tuple(each for each in self._snapshots.items() if each[0] not in self.points)
        return ThroughTimeRequest(wanted, probe_set, scoring, self.page.compute)

    def show_result(self, event: Event) -> None:
        assert isinstance(event, StepScored)
        probe_set, _ = self._asking()
        assert probe_set
        self.points[event.step] = event
        kind, points = probe_set.kind, [self.points[step] for step in sorted(self.points)]
        is_long = bool(hub_snapshots(self.page.picker.name))
        places = [math.log10(max(each.step, 0.1)) if is_long else each.step for each in points]
        groups = list(probe_set.groups)[: _MOST_CURVES * (len(probe_set.groups) > 1)]
        curves = {
            Series(name, n, symbols=True): [each.groups[name] for each in points]
            for n, name in enumerate(groups)
        }
        curves[_ALL] = [each.overall for each in points]
        lines = {
            series: (places, [in_shown_units(kind, each)[0] for each in own])
            for series, own in curves.items()
        }
        if kind is SetKind.PAIRS:
            lines[Series("Chance", 8, faint=True, dashed=True)] = [places[0], places[-1]], [50, 50]
        self.plot.set_labels("Step, on a log scale" if is_long else "Step", MEASURES[kind])
        self.plot.set_ticks("bottom", {-1: "0", **{n: f"{10**n:,}" for n in range(6)}} if is_long else None)
        self.plot.show_lines(lines)
        self.plot.set_x_range(places[0], max(places[-1], places[0] + 1))
        if kind is not SetKind.SENTENCES:
            self.plot.set_y_range(0, 100)
        self.plot.set_table(
            ("Step", "Group", "Items", MEASURES[kind], "95% from", "95% to"),
            [
                (each.step, name, own.items, *in_shown_units(kind, own))
                for each in points
                for name, own in (("All", each.overall), *each.groups.items())
            ],
        )
        self._describe()

    def _describe(self) -> None:
        probe_set, _ = self._asking()
        count = len(self._snapshots.keys() | self.points.keys())
        groups = len(probe_set.groups) if probe_set else 0
        title = model_title(self.page.picker.name)
        said = f"{title}, intact: {len(self.points):,} of {counted(count, 'snapshot')} scored."
        more = f" {_MOST_CURVES} of {groups:,} groups are drawn; the export has all." * (
            groups > _MOST_CURVES
        )
        self.about.setText((said + more) * bool(count))
