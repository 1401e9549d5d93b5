"""What the Evaluate page's views share: the open study, its ratings and its scores."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QSignalBlocker, Signal

from app.pages.evaluate.judges import JudgesBar
from app.widgets.page import Page
from core.evaluation.comparison import Criterion, Ratings
from core.evaluation.metrics.definitions import METRICS, MODEL_BASED, Measured
from core.evaluation.ratings.study import Opened, Study
from core.evaluation.requests import MeasureRequest
from core.evaluation.statistics.people import measure_ratings
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.jobs.requests import Request
from core.lanes import Failure, Lane


class EvaluationState(QObject):
    replaced = Signal()  # other texts were opened
    rated = Signal()
    scored = Signal()

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self.page, self.judges = page, JudgesBar(page)
        self.opened: Opened | None = None
        self.encoding: str | None = None  # of the files that are opened; by default it is guessed
        self.criteria: tuple[Criterion, ...] = ()
        self.ratings: Ratings = ()
        self.files = page.slot(Lane.DOWNLOADS)
        self.files.received.connect(self.take)
        self._exports = page.slot(Lane.DOWNLOADS)
        self._measured: dict[str, Measured] = {}
        self._people: tuple[Measured, ...] | None = None
        self._asked: dict[str, MeasureRequest] = {}
        self._was_stopped = False  # whether the user cancelled the overlap metrics
        self._jobs = {"": page.slot()} | {name: page.slot(Lane.LONG) for name in MODEL_BASED}
        for name, job in self._jobs.items():
            job.received.connect(self._on_measured)
            job.cancelled.connect(partial(self._on_cancelled, name))
            job.ended.connect(self.scored)

    def take(self, event: Event) -> None:
        if not isinstance(event, Opened):
            return
        old = self.opened
        same = old and (old.study, len(old.comparison.items)) == (event.study, len(event.comparison.items))
        self.criteria, self.ratings, self._people = event.criteria, event.ratings, None
        if not same:
            self.opened, self._measured, self._asked = event, {}, {}
            with QSignalBlocker(self):  # or a view would start the new jobs, and this loop cancel them
                for job in self._jobs.values():
                    job.cancel()
                    self.page.notices.clear(job)
            self.page.notices.clear(self._exports)
            self.replaced.emit()
        elif self._was_stopped:
            self._asked.pop("", None)
        self._was_stopped = False
        self.rated.emit()

    def mute_scoring(self, muted: bool) -> None:
        """Hide the metrics' notices: “greedy has an empty output” would tell a rater who wrote what."""
        for job in self._jobs.values():
            self.page.notices.set_muted(job, muted)

    def export(self, request: Request) -> None:
        self._exports.start(request)

    def change(self, edit: Callable[[Study], object]) -> bool:
        """Edit the study on the window's thread, so a rating is on disk before the next text is shown."""
        self.page.notices.clear(self)
        if self.opened is None:
            return False
        study, done = self.opened.study, False
        try:
            try:
                edit(study)
                done = True
            finally:  # another window may have changed it too
                self.criteria, self.ratings, self._people = study.criteria(), study.ratings(), None
        except (ClozelabError, OSError) as error:
            self.page.notices.add(self, Failure.of(error))
        self.rated.emit()
        return done

    @property
    def automatic(self) -> tuple[Measured, ...]:
        return tuple(self._measured[key] for key in METRICS if key in self._measured)

    @property
    def rated_criteria(self) -> list[Criterion]:
        names = {rating.criterion for rating in self.ratings}
        return [each for each in self.criteria if each.name in names]

    @property
    def measured(self) -> tuple[Measured, ...]:
        """Every score: those from people's ratings first, then the automatic metrics."""
        if self._people is None and self.opened:
            comparison = self.opened.comparison
            self._people = tuple(
                measure_ratings(comparison, each, self.ratings) for each in self.rated_criteria
            )
        return (self._people or ()) + self.automatic

    @property
    def pending(self) -> list[str]:
        return [METRICS[name].title if name else "overlap" for name, job in self._jobs.items() if job.busy]

    def score(self) -> None:
        """Start whatever is not yet measured. Models are slow, so this waits until a view asks."""
        if self.opened is None:
            return
        comparison, judges = self.opened.comparison, self.judges.chosen()
        wanted = {"": MeasureRequest(comparison)}
        wanted |= {name: MeasureRequest(comparison, judges.only(name), False, False) for name in MODEL_BASED}
        for name, request in wanted.items():
            if self._asked.get(name) != request:
                self._asked[name] = request
                self._measured.pop(name, None)
                if name and not getattr(judges, name):
                    self._jobs[name].cancel()
                    self.page.notices.clear(self._jobs[name])
                else:
                    self._jobs[name].start(request)

    def _on_measured(self, event: Event) -> None:
        if isinstance(event, Measured):
            self._measured[event.metric.key] = event

    def _on_cancelled(self, name: str) -> None:
        """Untick a metric that the user cancelled. Ticking it, or reopening the texts, restarts it."""
        self._was_stopped |= not name
        if name and name in self._asked and getattr(self._asked[name].judges, name):
            self.judges.boxes[name].setChecked(False)
