"""Scores the page's set with the page's models. What is known is kept, so that a stopped job goes on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from app.widgets.page import Page
from core.data.probe_sets.items import ProbeSet
from core.jobs.events import Event
from core.jobs.wording import distinct_names
from core.lanes import Lane
from core.models.sources.catalogue import model_title
from core.models.units import without
from core.probing.sets.requests import ScoreSetRequest, Subject
from core.probing.sets.results import ItemsScored, Scoring
from core.probing.sets.tally import Tally
from core.storage.compute import Compute

_MOST_UNASKED = 400  # scores. More wait for a click, and then give way to other pages' quick jobs.
_LONG_TEXT = 1000  # characters. An encoder takes minutes over a whole story.
_SHOW_MILLISECONDS = 500


class _Key(NamedTuple):
    subject: Subject
    scoring: Scoring
    compute: Compute


class Scorer(QObject):
    changed = Signal()

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self._page, self._tallies = page, dict[_Key, Tally]()
        self.probe_set: ProbeSet | None = None
        self.subjects: Sequence[Subject] = ()
        self.tallies: Sequence[Tally] = ()
        self._request: ScoreSetRequest | None = None
        self._was_started = False
        self._said: list[object] = []
        self._quick, self._long = self._jobs = page.slot(), page.slot(Lane.LONG)
        self._timer = QTimer(self, singleShot=True, interval=_SHOW_MILLISECONDS)
        self._timer.timeout.connect(self._show)
        for job in self._jobs:
            job.received.connect(self._on_event)
            job.ended.connect(self._show)

    @property
    def busy(self) -> bool:
        return any(job.busy for job in self._jobs)

    @property
    def is_waiting(self) -> bool:
        """For other long work, such as training."""
        return self._long.busy and self._long.progress is None

    @property
    def remaining(self) -> int:
        return sum(len(each.probe_set.items) - len(each.scores) for each in self.tallies)

    def ask(
        self, subjects: Sequence[Subject], probe_set: ProbeSet | None, scoring: Scoring, *, now: bool
    ) -> None:
        """With `now`, a small set is scored at once."""
        compute = self._page.compute
        request = (
            ScoreSetRequest(tuple(subjects), probe_set, scoring, compute) if probe_set and subjects else None
        )
        if request != self._request or probe_set is not self.probe_set:
            self.stop()
            for job in self._jobs:
                self._page.notices.clear(job)
            self._request, self._was_started, self.probe_set = request, False, probe_set
            self.subjects, self.tallies = subjects, []
            names = distinct_names(without(model_title(each.model), each.ablate) for each in subjects)
            if probe_set:
                keys = (_Key(each, scoring, compute) for each in subjects)
                self.tallies = [
                    self._tally(key, name, probe_set) for key, name in zip(keys, names, strict=True)
                ]
                self._tallies = {
                    key: each for key, each in self._tallies.items() if each.probe_set is probe_set
                }
        if now and not self._was_started and self.remaining and self._is_small:
            self.start()
        self._show()

    @property
    def _is_small(self) -> bool:
        return self.remaining <= _MOST_UNASKED and not any(
            len(item.texts[0]) > _LONG_TEXT and place not in tally.scores
            for tally in self.tallies
            for place, item in enumerate(tally.probe_set.items)
        )

    def _tally(self, key: _Key, name: str, probe_set: ProbeSet) -> Tally:
        earlier = self._tallies.get(key)
        if earlier and earlier.probe_set is probe_set:
            earlier.name = name
            return earlier
        tally = self._tallies[key] = Tally(name, probe_set)
        # An edit leaves most items as they were. But a mean depends on them all, and a folder may change.
        lasts = key.subject.fill == "zero" and not Path(key.subject.model).is_absolute()
        if earlier and lasts and len(probe_set.items) <= 20 * _MOST_UNASKED:
            known = {earlier.probe_set.items[place].content: score for place, score in earlier.scores.items()}
            same = {
                place: known[item.content]
                for place, item in enumerate(probe_set.items)
                if item.content in known
            }
            tally.add(same, same.values())
        return tally

    def start(self) -> None:
        if self._request and self.remaining and not self.busy:
            self._was_started, known = True, tuple(frozenset(each.scores) for each in self.tallies)
            job = self._quick if self._is_small else self._long
            job.start(replace(self._request, known=known))
            self._show()

    def stop(self) -> None:
        for job in self._jobs:
            job.cancel()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ItemsScored):
            self.tallies[event.model].add(event.places, event.scores)
        if not self._timer.isActive():
            self._timer.start()

    def _show(self) -> None:
        self._timer.stop()
        notices = [notice for tally in self.tallies for notice in tally.notices()]
        if notices != self._said:
            self._said = list(notices)
            self._page.notices.clear(self)
            for notice in notices:
                self._page.notices.add(self, notice)
        self.changed.emit()
