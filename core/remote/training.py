"""Begins a run on a host and follows it, over as many connections as that takes."""

import time
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from core.experiments.blueprint import runs_of
from core.experiments.design import read_design, write_design
from core.experiments.findings import Findings, review
from core.experiments.requests import ExperimentRequest
from core.experiments.results import StageBegun
from core.experiments.store import DESIGN, Store
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Delayed, Event, Job, ModelNeeded, Notice, Steps
from core.jobs.requests import Result, TrainingRequest
from core.lanes import Failure, Finished
from core.remote.connection import POLL_SECONDS, ConnectionLost
from core.remote.detached import Lacking, Order
from core.remote.fetching import Target, bring_back, fetch
from core.remote.frames import Data
from core.remote.mirror import whole_path
from core.remote.preparing import do_own_part, mark_for, prepare, provide_lacking, with_run_folder
from core.remote.returning import with_models_brought_back
from core.remote.session import Closed, Link, Session
from core.storage.away import Away, away_of, host_of, mark_away
from core.storage.hosts import Host
from core.storage.runs import OVER, Run
from core.training.events import ModelKept, Paused, RunStarted, SnapshotKept, Submitted, Trained, Validated
from core.training.requests import ResumeRequest

# The window reads the run's folder on these, so its files come first.
_MILESTONES = (RunStarted, StageBegun, SnapshotKept, ModelKept, Paused, Result)
_FETCH_SECONDS, _LONGEST_PAUSE = 5, 30
followed = set[str]()  # the folders that a job of this process keeps up to date


def folder_of(request: TrainingRequest) -> Path | None:
    """Of a run or an experiment that may have begun."""
    if isinstance(request, ExperimentRequest):
        return Store(request.design).folder
    return whole_path(request.folder) if isinstance(request, ResumeRequest) else None


def folders_of(request: TrainingRequest, folder: Path) -> list[Path]:
    """All that its training may write in."""
    if not isinstance(request, ExperimentRequest):
        return [folder]
    return [*(Store(request.design).run_folder(*each) for each in runs_of(request.design)), folder]


def training_host(request: TrainingRequest) -> Host | None:
    """Where it is training now, as far as we know."""
    away = (folder := folder_of(request)) and away_of(folder)
    return host_of(away) if away and away.job else None


class RemoteTraining:
    def __init__(self, request: TrainingRequest, host: Host, control: Control, *, is_call: bool) -> None:
        """A command or a function of the library `is_call`: it ends with the whole run on this computer."""
        self._request, self._host, self._control, self._is_call = request, host, control, is_call
        self._link, self._folder = Link(host), Path()
        self._mark: Away | None = None
        self._order: Order | None = None  # that may not have reached the host
        self._offset, self._fetched = 0, 0.0
        self._is_announced = self._is_begun = self._is_over = self._has_result = False
        self._tried = list[ModelNeeded]()

    def job(self) -> Job:
        request, new = with_run_folder(self._request)
        assert isinstance(request, TrainingRequest)
        self._request, self._folder = request, whole_path(new or folder_of(request) or Path())
        self._mark = away if (away := away_of(self._folder)) and away.job else None
        self._is_inherited = self._mark is not None  # another job submitted it
        followed.add(str(self._folder))
        try:
            yield from self._persist()
        except Closed:
            return
        except (GeneratorExit, KeyboardInterrupt):
            if self._mark and not (self._is_over or self._link.is_closed):  # a window that closes disconnects
                self._cancel()
            raise
        finally:
            followed.discard(str(self._folder))
            if new:
                with suppress(OSError):  # if nothing came of it
                    new.rmdir()

    def _cancel(self) -> None:
        """With no connection, the host hears of it at the next one."""
        with suppress(ClozelabError, OSError):
            if away := away_of(self._folder):
                mark_away(self._folder, replace(away, is_cancelled=True))
            if session := self._link.session:
                session.connection.tell("steer", self._there(session), "cancel")

    def _there(self, session: Session) -> str:
        return session.mirror.there(Path(self._mark.job) if self._mark else self._folder)

    def _persist(self) -> Job:
        pause, has_connected = 0.0, False
        while True:
            try:
                session = yield from self._link.connect()
                if pause:
                    yield Notice(f"The connection to {self._host.name} is back.", warning=False)
                pause, has_connected = 0.0, True
                return (yield from self._attempt(session))
            except ConnectionLost as error:
                if not (has_connected or (self._mark and not self._is_call)):
                    raise
                if not pause:
                    going_on = "The run goes on there, and " if self._mark and not self._order else ""
                    yield Notice(f"{error} {going_on}Clozelab is trying to connect again.", warning=False)
                pause = min(_LONGEST_PAUSE, 2 * pause or 0.5)
            until = time.monotonic() + pause
            while time.monotonic() < until:
                time.sleep(POLL_SECONDS)
                yield Delayed(f"Not connected to {self._host.name}. Trying again")

    def _attempt(self, session: Session) -> Job:
        if self._is_inherited and not self._is_announced:
            yield from self._take_over(session)
        while True:
            if not self._mark and _has_ended(self._request):  # so that it need not wait in a queue
                yield from bring_back(self._folder) if self._is_call else ()
                yield from with_models_brought_back(lambda: self._request.run(self._control))
                return
            if not self._mark or self._order:
                yield from self._submit(session)
            if not self._is_announced:
                self._is_announced = True
                yield Submitted(self._folder, self._host.name)
            try:
                lacking = yield from self._follow(session)
            except ConnectionLost:
                raise
            except ClozelabError:
                with suppress(ClozelabError):
                    yield from self._conclude(session)
                raise
            yield from self._conclude(session)
            if lacking:
                yield from provide_lacking(session, lacking, self._tried, downloads=True)
            elif self._has_result:
                return
            elif not self._is_inherited:
                raise ClozelabError(f"The run on {self._host.name} was paused or cancelled from elsewhere.")
            self._mark, self._is_over, self._is_inherited = None, False, False

    def _take_over(self, session: Session) -> Job:
        """A job that is still at work is followed. One that has ended is replayed only to draw its curves."""
        request, there = self._request, self._there(session)
        assert self._mark
        if self._mark.is_cancelled:
            yield from session.call("steer", there, "cancel")
        if (yield from session.call("is_training", there)):
            is_changed = isinstance(request, ExperimentRequest) and (
                request.start_over or read_design(self._folder / DESIGN).seeds != request.design.seeds
            )
            if is_changed and not self._mark.is_cancelled:
                raise ClozelabError(
                    f"This experiment is already running on {self._host.name}. Pause it first."
                )
        elif (
            self._is_call
            or isinstance(request, ExperimentRequest)
            or not (yield from session.call("has_job", there))
        ):
            yield from self._conclude(session)
            self._mark, self._is_over, self._is_inherited = None, False, False

    def _submit(self, session: Session) -> Job:
        """The mark is written first, so that a run is never on the host unknown to us."""
        if not self._order:
            request = yield from do_own_part(self._request)
            if isinstance(request, ExperimentRequest) and request.start_over:
                Store(request.design).delete()
                self._request = request = replace(request, start_over=False)
            needs = yield from prepare(session, request, downloads=self._is_call)
            if self._control.stop:
                raise KeyboardInterrupt
            assert isinstance(needs.moved, TrainingRequest)
            self._order = Order(needs.moved, self._there(session), self._host, uuid.uuid4().hex)
            lacking = away.lacking if (away := away_of(self._folder)) else ()
            mark = mark_for(session, self._folder, needs.places)
            self._mark = replace(mark, job=str(self._folder), title=self._request.title, lacking=lacking)
            mark_away(self._folder, self._mark)
            if isinstance(request, ExperimentRequest):
                write_design(request.design, self._folder / DESIGN)
        assert self._mark
        try:
            yield from session.call("submit", self._order)
        except ConnectionLost:
            raise
        except ClozelabError:
            mark_away(self._folder, replace(self._mark, job=""))
            raise
        self._order, self._offset = None, 0

    def _follow(self, session: Session) -> Steps[ModelNeeded | None]:
        told, lacking = set[str](), None
        with closing(session.call("follow", self._there(session), self._offset)) as replies:
            for reply in replies:
                self._pass_on_wishes(session, told)
                if not isinstance(reply, Data):
                    yield reply
                    continue
                lines = reply.content.splitlines()
                messages = [session.connection.decoded(line, Event | Failure | Finished) for line in lines]
                if self._is_due(messages):
                    yield from self._fetch(
                        session, is_last=any(isinstance(each, Trained) for each in messages)
                    )
                for message in messages:
                    if isinstance(message, Failure):
                        raise session.connection.error_of(message)
                    if isinstance(message, Lacking):
                        lacking = message.needed
                    elif not isinstance(message, Finished):
                        yield self._checked(message)
                self._offset += len(reply.content)
        return lacking

    def _pass_on_wishes(self, session: Session, told: set[str]) -> None:
        if self._control.stop and not self._is_begun and self._is_call:  # nothing has been learned yet
            raise KeyboardInterrupt
        for wish in {name for name in ("stop", "pause") if getattr(self._control, name)} - told:
            session.connection.tell("steer", self._there(session), wish)
            told.add(wish)

    def _is_due(self, messages: Sequence[object]) -> bool:
        has_waited = time.monotonic() > self._fetched + _FETCH_SECONDS
        return any(
            isinstance(each, _MILESTONES) or (has_waited and isinstance(each, Validated)) for each in messages
        )

    def _checked(self, event: Event) -> Event:
        """The window resumes the folder that an event names, so it must be this run's."""
        self._is_begun |= isinstance(event, _MILESTONES)
        is_whole = isinstance(event, Trained) or (isinstance(event, Findings) and event.complete)
        self._has_result |= is_whole or (isinstance(event, Paused) and not self._is_call)
        self._has_result |= isinstance(event, Findings) and self._control.stop
        named = event.folder if isinstance(event, RunStarted) else getattr(event, "run", self._folder)
        assert self._mark
        if named not in (self._folder, Path(self._mark.folder)):
            raise ClozelabError(f"{self._host.name} replied about {named}, which is not this run's folder.")
        if isinstance(event, Findings) and isinstance(self._request, ExperimentRequest):
            return replace(event, design=self._request.design)
        return event

    def _fetch(self, session: Session, *, is_last: bool = False) -> Job:
        assert self._mark
        mark, part = self._mark, "" if is_last and self._is_call else None
        targets = [
            Target(folder, replace(mark, folder=str(folder), title="", lacking=_lacking(folder)), part)
            for folder in folders_of(self._request, self._folder)[:-1]
        ]
        own = Target(self._folder, replace(mark, lacking=_lacking(self._folder)), part)
        yield from fetch(session, [*targets, own], mark.job)
        self._fetched = time.monotonic()

    def _conclude(self, session: Session) -> Job:
        yield from self._fetch(session)
        self._is_over = not ((away := away_of(self._folder)) and away.job)
        yield from session.call("forget", self._there(session))


def _lacking(folder: Path) -> tuple[str, ...]:
    return away.lacking if (away := away_of(folder)) else ()


def _has_ended(request: TrainingRequest) -> bool:
    if isinstance(request, ExperimentRequest):
        return not request.start_over and review(request.design).complete
    return isinstance(request, ResumeRequest) and Run.open(request.folder).record.get("status") in OVER
