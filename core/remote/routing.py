"""Runs a request on a host, and gives the events that it would give here."""

from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from core.exploring.requests import LabelRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Control, Event, Idle, Job, ModelNeeded, Notice, Progress, last_of
from core.jobs.requests import Request, Result, TrainingRequest
from core.lanes import Lane
from core.models.inspection import FetchEachRequest, LookUpModelRequest
from core.models.sources.listing import ListModelsRequest, ModelsListed, list_models
from core.models.sources.locating import FetchModelRequest, FindModelRequest, find_folder
from core.remote.connection import ConnectionLost
from core.remote.detached import Lacking
from core.remote.fetching import Target, bring_back, fetch
from core.remote.needs import TOKENIZING, Needs, runs_a_model
from core.remote.preparing import do_own_part, mark_for, prepare, provide_lacking, with_run_folder
from core.remote.returning import with_models_brought_back
from core.remote.sending import provide
from core.remote.session import Link, Session
from core.remote.streaming import made_whole
from core.remote.training import RemoteTraining, folder_of, folders_of, followed, training_host
from core.storage.away import MARK, away_of
from core.storage.hosts import Host
from core.storage.paths import experiments_folder, runs_folder
from core.storage.runs import run_folders
from core.training.library import ListRunsRequest

_TRIES = 3
_ABOUT_MODELS = (FetchModelRequest, FetchEachRequest, FindModelRequest, LookUpModelRequest)
_ABOUT_RUNS = (ListModelsRequest, ListRunsRequest)


def is_elsewhere(request: Request, host: Host | None) -> bool:
    """Whether its job mostly waits for a host. A run that is training on one is followed there."""
    if isinstance(request, TrainingRequest):
        return bool(host or training_host(request))
    if host is None or (isinstance(request, LabelRequest) and not request.out):
        return False
    return isinstance(request, (*_ABOUT_MODELS, *_ABOUT_RUNS)) or runs_a_model(request)  # type: ignore[arg-type]


def events_on(host: Host | None, request: Request, control: Control | None, lane: Lane | None) -> Job:
    """`lane` is None for a command or a function of the library."""
    if not is_elsewhere(request, host):
        yield from _take_back(request) if isinstance(request, TrainingRequest) else ()
        yield from with_models_brought_back(lambda: request.events(control))
        return
    with closing(_job(host, request, control or Control(), lane)) as job:
        for event in job:
            yield replace(event, request=request) if isinstance(event, Result) else event


def _job(host: Host | None, request: Request, control: Control, lane: Lane | None) -> Job:
    if isinstance(request, TrainingRequest):
        host = training_host(request) or host
        assert host
        return RemoteTraining(request, host, control, is_call=lane is None).job()
    assert host
    if type(request) in _ABOUT_MODELS:
        return _about_models(host, request)
    if type(request) is ListModelsRequest:
        return _list_models(host)
    if type(request) is ListRunsRequest:
        return _list_runs(host, request)
    return _run(host, request, lane)


def _take_back(request: TrainingRequest) -> Job:
    """A run that goes on here needs all its files."""
    folders = folders_of(request, folder) if (folder := folder_of(request)) else []
    hosts = {away.host for away in map(away_of, folders) if away}
    if hosts and not getattr(request, "start_over", False):
        for each in folders:
            yield from bring_back(each)
        yield Notice(f"It was fetched from {min(hosts)}, and goes on on this computer.", warning=False)


def _run(host: Host, request: Request, lane: Lane | None) -> Job:
    """A job that has given no result yet is begun again, if its connection is lost."""
    connect, tried = Link(host).connect, list[ModelNeeded]()
    request, run = with_run_folder((yield from do_own_part(request)))
    losses, has_answered = 0, False
    try:
        while True:
            session, held = (yield from connect()), list[Event]()
            try:
                needs = yield from prepare(session, request, downloads=lane is None)
                method = "run_lightly" if isinstance(request, TOKENIZING) else "run"
                with closing(
                    made_whole(session.call(method, needs.moved, lane or Lane.INTERACTIVE))
                ) as events:
                    for event in events:
                        is_news = not isinstance(event, Idle | Progress)
                        # A result waits for the files that it names.
                        if isinstance(event, Lacking) or (is_news and (needs.outputs or needs.shared_output)):
                            held.append(event)
                        else:
                            has_answered |= is_news and not isinstance(event, Notice)
                            yield event
                if held and isinstance(lacking := held[-1], Lacking):
                    yield from provide_lacking(session, lacking.needed, tried, downloads=lane is None)
                    continue
                yield from _fetch_outputs(session, needs, run, is_call=lane is None)
                yield from held
                return
            except ConnectionLost as error:
                if has_answered or (losses := losses + 1) == _TRIES:
                    raise ClozelabError(f"{error} Try again.") from error
                yield Notice(f"{error} Clozelab is trying again.", warning=False)
    finally:
        if run:
            with suppress(OSError):  # if nothing came of it
                run.rmdir()


def _fetch_outputs(session: Session, needs: Needs, run: Path | None, *, is_call: bool) -> Job:
    if run:
        (folder,) = needs.outputs
        mark = mark_for(session, folder, needs.places)
        yield from fetch(session, [Target(folder, mark, "" if is_call else None)])
    elif needs.outputs:
        yield from fetch(session, list(map(Target, needs.outputs)))
        yield from session.call("remove", [Target(each).wanted(session) for each in needs.outputs])
    elif needs.shared_output:
        yield from fetch(session, [Target(needs.shared_output)])


def _about_models(host: Host, request: Request) -> Job:
    """A model that is here counts as downloaded, since the host gets it when it is first used."""
    given, connect = vars(request), Link(host).connect
    alone = given.get("tokenizer_only", False)
    for name in given.get("names") or [given["name"]]:
        if Path(name).expanduser().exists() or find_folder(name, tokenizer_only=alone):
            yield from replace(request, names=[name]).run() if "names" in given else request.run()  # type: ignore[type-var]
        elif type(request) in (FetchModelRequest, FetchEachRequest):
            yield from provide((yield from connect()), ModelNeeded(name, tokenizer_only=alone))
            yield from [Event()] * ("names" in given)
        else:
            session = yield from connect()
            try:
                yield from session.call("run_lightly", request, Lane.DOWNLOADS)
            except ClozelabError:
                yield from request.run()  # the host may have no network


def _list_models(host: Host) -> Job:
    """It does not connect, since that may ask for a password."""
    here = yield from last_of(list_models(), ModelsListed)
    if not (session := Link(host).session):
        yield here
        return

    def joined() -> ModelsListed:
        shelves = zip((here.models, here.tokenizers), session.listed, strict=True)
        return ModelsListed(*(replace(shelf, on_disk=shelf.on_disk | names) for shelf, names in shelves))

    yield joined()
    with suppress(ConnectionLost):
        yield from _pass_on_cancellations(session)
        listing = session.call("run_lightly", ListModelsRequest(), Lane.DOWNLOADS)
        there = yield from last_of(listing, ModelsListed)
        session.listed = tuple(
            frozenset(each.name for each in shelf.entries if each.repo and each.name in shelf.on_disk)
            for shelf in (there.models, there.tokenizers)
        )
        yield joined()


def _list_runs(host: Host, request: Request) -> Job:
    """Runs that are training there with nobody following them are brought up to date."""
    yield from request.run()
    jobs = defaultdict[str, list[Target]](list)
    for folder in {*run_folders(), *(each.parent for each in runs_folder().glob(f"*/{MARK}"))}:
        with suppress(ClozelabError):
            if (away := away_of(folder)) and away.host == host.name and away.job not in ("", *followed):
                jobs[away.job].append(Target(folder, away))
    if jobs and (session := Link(host).session):
        with suppress(ConnectionLost):
            yield from _pass_on_cancellations(session)
            for job, targets in jobs.items():
                yield from fetch(session, targets, job)
        yield from request.run()


def _pass_on_cancellations(session: Session) -> Job:
    """Those that were made while there was no connection."""
    for mark in (each for room in (runs_folder(), experiments_folder()) for each in room.glob(f"*/{MARK}")):
        away = away_of(mark.parent)
        if away and away.is_cancelled and away.host == session.host.name and away.job not in ("", *followed):
            yield from session.call("steer", session.mirror.there(Path(away.job)), "cancel")
