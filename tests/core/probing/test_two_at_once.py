import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import clozelab
from core.data.probe_sets.items import SetSource
from core.data.probe_sets.reading import starter_text
from core.interpret.causes.requests import RankHeadsRequest
from core.jobs.events import Progress
from core.models import packing
from core.models.checkpoints import Checkpoint
from core.nn import devices, kernels
from core.nn import two_at_once as module
from core.nn.hooks import Recorder, Site
from core.nn.two_at_once import two_at_once
from core.probing import prediction_sites
from tests.core.probing.test_sets import reference_score
from tests.support.jobs import value_of
from tests.support.tiny_models import ENCODERS, MORE_ENCODERS, SENTENCES

PROGRESS = Progress("Scoring", 0, 1)
needs_kernel = pytest.mark.skipif(kernels.exact_kernel() is None, reason="no packed kernel works here")


@pytest.fixture(autouse=True)
def _own_process_with_two_threads(monkeypatch):
    usual = torch.get_num_threads()
    monkeypatch.setattr(module, "owns_process", lambda: True)
    monkeypatch.setattr(devices, "_THREADS", 2)  # which opening a model restores
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(usual)
    assert not [each for each in threading.enumerate() if each.name.startswith("clozelab-batches")]


@pytest.fixture
def batches(monkeypatch):
    """The thread of each batch that is read, and its number of tokens."""
    seen, states = [], prediction_sites.Rows.states

    def spy(batch, *arguments):
        tokens = sum(len(each.ids) for each in batch.prediction_sites)
        seen.append((threading.current_thread().name.partition("_")[0], tokens))
        return states(batch, *arguments)

    monkeypatch.setattr(prediction_sites.Rows, "states", spy)
    return seen


def test_two_tasks_run_together_on_half_the_threads_and_others_keep_theirs():
    together, seen = threading.Barrier(2, timeout=30), []

    def task():
        together.wait()
        seen.append(torch.get_num_threads())
        return lambda: seen.append(torch.get_num_threads())

    for _ in two_at_once([task] * 6, PROGRESS):
        with ThreadPoolExecutor(1) as newcomer:
            assert (torch.get_num_threads(), newcomer.submit(torch.get_num_threads).result()) == (2, 2)
    assert seen == [1] * 12


@pytest.mark.parametrize(
    ("owned", "threads", "count"), [(False, 2, 3), (True, 1, 3), (True, 3, 3), (True, 2, 1)]
)
def test_otherwise_tasks_run_in_the_callers_thread(monkeypatch, owned, threads, count):
    monkeypatch.setattr(module, "owns_process", lambda: owned)
    torch.set_num_threads(threads)
    seen = []
    steps = list(two_at_once([lambda: partial(seen.append, threading.current_thread())] * count, PROGRESS))
    assert (steps, seen) == ([PROGRESS] * count, [threading.current_thread()] * count)


def test_a_stop_ends_what_has_started_and_starts_no_more():
    done = []
    steps = two_at_once([partial(done.append, number) for number in range(9)], PROGRESS)
    for _ in range(4):
        next(steps)
    steps.close()
    assert sorted(done) == [0, 1, 2]


def test_the_short_parts_fill_the_wait_for_a_slow_task():
    finished, both_finished = [], threading.Barrier(2, timeout=30)

    def slow():
        both_finished.wait()
        return partial(finished.append, "slow")

    def finish(name):
        finished.append(name)
        if name == "second":
            both_finished.wait()

    def quick(name):
        assert not finished
        return partial(finish, name)

    list(two_at_once([slow, partial(quick, "first"), partial(quick, "second")], PROGRESS))
    assert finished == ["first", "second", "slow"]


def test_only_a_few_short_parts_are_put_off():
    held, most = [], []

    def task():
        held.append("states")
        most.append(len(held))
        return partial(held.remove, "states")

    list(two_at_once([task] * 60, PROGRESS))
    assert not held
    assert module._MOST_PUT_OFF < max(most) <= module._MOST_PUT_OFF + 2


def interrupt():
    if sys.platform == "win32":  # there a signal goes to no thread in particular
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_ctrl_c_again_and_again_leaves_no_task_running():
    ended = []

    def task():
        for _ in range(4):
            time.sleep(0.05)
            interrupt()
        time.sleep(0.2)
        ended.append(True)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            list(two_at_once([task, lambda: None], PROGRESS))
        assert ended
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # or a failure here would stop the whole test run
        while not ended:
            time.sleep(0.05)
        signal.signal(signal.SIGINT, usual)


def test_ctrl_c_between_the_two_threads_leaves_neither_waiting(monkeypatch):
    pool, first = ThreadPoolExecutor(2), []
    submit = pool.submit

    def submit_once(*call):
        if first:
            raise KeyboardInterrupt
        first.append(submit(*call))

    monkeypatch.setattr(pool, "submit", submit_once)
    with pytest.raises(KeyboardInterrupt):
        module._on_both(pool, lambda: None)
    assert isinstance(first[0].exception(timeout=30), threading.BrokenBarrierError)
    pool.shutdown()


def test_both_threads_give_their_memory_back(monkeypatch):
    threads = set()
    monkeypatch.setattr(module, "release_freed_memory", lambda: threads.add(threading.current_thread().name))
    list(two_at_once([lambda: None] * 2, PROGRESS))
    assert threads == {"clozelab-batches_0", "clozelab-batches_1"}


@pytest.mark.parametrize("failing", range(5))
@pytest.mark.parametrize("part", ["long", "short"])
def test_the_error_of_any_task_is_raised(failing, part):
    tasks, fail = [lambda: lambda: None] * 5, partial(int, "five")
    tasks[failing] = fail if part == "long" else lambda: fail
    with pytest.raises(ValueError, match="five"):
        list(two_at_once(tasks, PROGRESS))


@needs_kernel
@pytest.mark.parametrize("family", [*ENCODERS, *MORE_ENCODERS])
@torch.no_grad()
def test_sentences_scored_in_two_threads_equal_a_plain_loop(
    tiny, pack_all, monkeypatch, tmp_path, family, batches
):
    texts = SENTENCES[:6]
    monkeypatch.setattr(prediction_sites, "_SHARE_TOKENS", 100)
    monkeypatch.setattr(prediction_sites, "_WORTH_HALVING", 0)
    (tmp_path / "set.txt").write_text("\n".join(texts), encoding="utf-8")
    rows = clozelab.probe(clozelab.load(tiny(family), device="cpu"), tmp_path / "set.txt").rows
    _, score = reference_score(family, tiny(family))
    assert [row["log_probability"] for row in rows] == pytest.approx(list(map(score, texts)), abs=1e-3)
    assert {thread for thread, _ in batches} == {"clozelab-batches"}
    assert max(tokens for _, tokens in batches) <= 100


@needs_kernel
def test_the_hooked_views_of_a_head_map_run_in_turn(tiny, pack_all, monkeypatch, batches):
    monkeypatch.setattr(prediction_sites, "_WORTH_HALVING", 0)
    list(RankHeadsRequest(str(tiny("bert")), SetSource(text=starter_text()), items=4).run())
    assert {thread for thread, _ in batches} == {threading.current_thread().name.partition("_")[0]}


@needs_kernel
def test_only_a_packed_encoder_with_no_hooks_runs_so(tiny, pack_all, monkeypatch):
    bert, gpt2 = (Checkpoint(tiny(family), family) for family in ("bert", "gpt2"))
    packed = value_of(bert.load_packed("exact"))
    others = (
        packed.hooked(Recorder(Site.RESIDUAL)),
        value_of(bert.load_packed("compact")),
        value_of(gpt2.load_packed("exact")),
    )
    assert prediction_sites.suits_two_at_once(packed)
    assert not any(map(prediction_sites.suits_two_at_once, others))
    monkeypatch.setattr(packing, "FEWEST_WEIGHTS", 10**9)
    assert not prediction_sites.suits_two_at_once(value_of(bert.load_packed("exact")))


@pytest.mark.parametrize(
    ("count", "sizes"), [(0, []), (50, [50]), (56, [28, 28]), (120, [60, 30, 30]), (240, [75, 75, 45, 45])]
)
def test_halved_batches_get_shorter_towards_the_end(tiny, count, sizes):
    model = Checkpoint(tiny("bert"), "bert").load(torch.device("cpu"))
    asked = [
        prediction_sites.PredictionSite((5 + number // 10,) * 10, number % 10) for number in range(count)
    ]
    assert [
        len(each.prediction_sites) for each in prediction_sites.batches_of(model, asked, halved=True)
    ] == sizes


@given(st.lists(st.integers(1, 60), unique=True))
def test_halved_batches_ask_each_question_once_within_the_limit(tiny, lengths):
    model = Checkpoint(tiny("bert"), "bert").load(torch.device("cpu"))
    asked = [
        prediction_sites.PredictionSite((5,) * length, place)
        for length in lengths
        for place in range(0, length, 9)
    ]
    batches = [each.prediction_sites for each in prediction_sites.batches_of(model, asked * 2, halved=True)]
    assert sorted(prediction_site for batch in batches for prediction_site in batch) == sorted(asked)
    assert all(0 < len(batch) * max(len(each.ids) for each in batch) <= 1536 for batch in batches)
