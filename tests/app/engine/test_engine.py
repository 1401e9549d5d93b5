import threading
from types import SimpleNamespace

import pytest
import shiboken6
from PySide6.QtCore import QObject

from app.engine.engine import JobSlot
from core.jobs import turns
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice
from core.lanes import Lane
from core.storage.crash_log import log_path


def as_request(job):
    """No plain data, so that a test and its job can share locks."""
    return SimpleNamespace(events=lambda _: job)


@pytest.fixture
def watch(engine):
    """A slot, and a list of all that it signals."""

    def watch(lane=Lane.INTERACTIVE):
        slot, seen = JobSlot(engine, lane, engine), []
        start = slot.start
        slot.start = lambda job: start(as_request(job))
        slot.received.connect(lambda event: seen.append(event.text))
        slot.failed.connect(seen.append)
        slot.finished.connect(lambda: seen.append("finished"))
        slot.cancelled.connect(lambda: seen.append("cancelled"))
        return slot, seen

    return watch


def says(*texts, gate=None, log=None):
    try:
        if gate:
            gate.wait(20)
        for text in texts:
            if log is not None:
                log.append(text)
            yield Notice(text)
    except GeneratorExit:
        if log is not None:
            log.append("closed")
        raise


def test_jobs_run_off_the_windows_thread_and_events_arrive_on_it(qtbot, watch):
    def job():
        yield Notice(threading.current_thread().name)

    (slot, seen), receivers = watch(), []
    slot.received.connect(lambda _: receivers.append(threading.current_thread()))
    with qtbot.waitSignal(slot.ended):
        slot.start(job())
    assert (seen, receivers) == (["clozelab-interactive", "finished"], [threading.main_thread()])


def test_a_newer_request_silences_the_older_one(qtbot, watch):
    (slot, seen), ran = watch(), threading.Event()

    def old():
        yield Notice("old")
        ran.set()

    slot.start(old())
    ran.wait(20)  # its event is already on its way
    with qtbot.waitSignal(slot.ended):
        slot.start(says("new"))
    assert seen == ["new", "finished"]


def test_views_take_turns_and_long_work_gives_way(qtbot, watch):
    gate, order = threading.Event(), []
    slots = [watch(lane)[0] for lane in (Lane.INTERACTIVE, Lane.INTERACTIVE, Lane.LONG, Lane.LONG)]
    for slot, name in zip(slots, "abLM", strict=True):
        slot.start(says(name, name, name, gate=gate, log=order))
    gate.set()
    qtbot.waitUntil(lambda: not any(slot.busy for slot in slots))
    assert "".join(order) == "abababLLLMMM"


def test_cancelling_does_not_wait_and_the_job_cleans_up(qtbot, watch):
    (slot, seen), gate, log = watch(Lane.LONG), threading.Event(), []

    def job():
        yield Notice("begun")
        log.append("waiting")
        yield from says("late", "never", gate=gate, log=log)

    slot.start(job())
    qtbot.waitUntil(lambda: bool(seen and log))
    slot.cancel()
    assert seen == ["begun", "cancelled"]
    gate.set()
    qtbot.waitUntil(lambda: log == ["waiting", "late", "closed"])
    assert seen == ["begun", "cancelled"]


@pytest.mark.parametrize(
    ("error", "message", "is_bug"),
    [
        (ClozelabError("No such thing."), "No such thing.", False),
        (RuntimeError("CUDA out of memory. Tried to allocate"), "not enough memory", False),
        (KeyError("oops"), "KeyError", True),
        (BaseException("panic"), "panic", True),
    ],
)
def test_a_lane_survives_a_failure(qtbot, watch, error, message, is_bug):
    def job():
        yield Notice("begun")
        raise error

    slot, seen = watch()
    for each in (job(), says("again")):
        with qtbot.waitSignal(slot.ended):
            slot.start(each)
    begun, failure, *rest = seen
    assert (begun, rest) == ("begun", ["again", "finished"])
    assert message in failure.message
    assert (failure.details is not None, log_path().exists()) == (is_bug, is_bug)


def test_a_lane_gives_memory_back_when_it_rests_and_then_works_again(qtbot, watch, monkeypatch):
    (slot, seen), log = watch(), []
    monkeypatch.setattr("core.lanes._REST_SECONDS", 0.01)
    monkeypatch.setattr(
        "core.lanes.release_freed_memory", lambda: log.append(threading.current_thread().name)
    )
    for text in ("first", "second"):
        with qtbot.waitSignal(slot.ended):
            slot.start(says(text, log=log))
        qtbot.waitUntil(lambda text=text: "clozelab-interactive" in log[log.index(text) :])
    assert seen == ["first", "finished", "second", "finished"]


@pytest.mark.parametrize("takes_turns", [True, False])
def test_on_a_mac_the_two_lanes_never_work_at_once(engine, qtbot, monkeypatch, takes_turns):
    monkeypatch.setattr(turns, "TAKES_TURNS", takes_turns)
    began, other_ran, overlapped = threading.Event(), threading.Event(), []

    def long_step():
        began.set()
        overlapped.append(other_ran.wait(0.3 if takes_turns else 30))
        yield from ()

    def quick():
        other_ran.set()
        yield from ()

    owner = QObject()
    JobSlot(engine, Lane.LONG, owner).start(as_request(long_step()))
    assert began.wait(30)
    JobSlot(engine, Lane.INTERACTIVE, owner).start(as_request(quick()))
    qtbot.waitUntil(lambda: not engine.busy_slots())
    assert (overlapped, other_ran.is_set()) == ([not takes_turns], True)


def test_a_job_whose_owner_is_deleted_is_dropped(qtbot, engine):
    gone = threading.Event()

    def job():
        gone.wait(10)
        raise ClozelabError("Nobody listens.")
        yield

    JobSlot(engine, Lane.INTERACTIVE, owner := QObject()).start(as_request(job()))
    shiboken6.delete(owner)
    gone.set()
    qtbot.waitUntil(lambda: not engine.busy_slots())
