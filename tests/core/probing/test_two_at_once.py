import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import clozelab
from core.jobs.events import Progress
from core.models.checkpoints import Checkpoint
from core.nn import devices, kernels
from core.nn import two_at_once as module
from core.nn.hooks import Recorder, Site
from core.nn.two_at_once import two_at_once
from core.probing import questions
from core.probing.sets.plan import Plan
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
def test_sentences_scored_in_two_threads_equal_a_plain_loop(tiny, pack_all, monkeypatch, tmp_path, family):
    texts, threads, answer = SENTENCES[:6], set(), Plan._answer

    def spy(*arguments):
        threads.add(threading.current_thread().name.rpartition("_")[0])
        answer(*arguments)

    monkeypatch.setattr(Plan, "_answer", spy)
    monkeypatch.setattr(questions, "_SHARE_TOKENS", 100)
    monkeypatch.setattr(questions, "_WORTH_HALVING", 0)
    (tmp_path / "set.txt").write_text("\n".join(texts), encoding="utf-8")
    rows = clozelab.probe(clozelab.load(tiny(family), device="cpu"), tmp_path / "set.txt").rows
    _, score = reference_score(family, tiny(family))
    assert [row["log_probability"] for row in rows] == pytest.approx(list(map(score, texts)), abs=1e-3)
    assert threads == {"clozelab-batches"}


@needs_kernel
def test_only_a_packed_encoder_with_no_hooks_runs_so(tiny, pack_all):
    bert, gpt2 = (Checkpoint(tiny(family), family) for family in ("bert", "gpt2"))
    packed = value_of(bert.load_packed("exact"))
    others = (
        packed.hooked(Recorder(Site.RESIDUAL)),
        bert.load(torch.device("cpu")),
        value_of(bert.load_packed("compact")),
        value_of(gpt2.load_packed("exact")),
    )
    assert questions.suits_two_at_once(packed)
    assert not any(map(questions.suits_two_at_once, others))


@pytest.mark.parametrize(
    ("count", "sizes"), [(0, []), (50, [50]), (56, [28, 28]), (120, [60, 30, 30]), (240, [75, 75, 45, 45])]
)
def test_halved_batches_get_shorter_towards_the_end(tiny, count, sizes):
    model = Checkpoint(tiny("bert"), "bert").load(torch.device("cpu"))
    asked = [questions.Question((5 + number // 10,) * 10, number % 10) for number in range(count)]
    assert [len(each.questions) for each in questions.batches_of(model, asked, halved=True)] == sizes


@given(st.lists(st.integers(1, 60), unique=True))
def test_halved_batches_ask_each_question_once_within_the_limit(tiny, lengths):
    model = Checkpoint(tiny("bert"), "bert").load(torch.device("cpu"))
    asked = [questions.Question((5,) * length, place) for length in lengths for place in range(0, length, 9)]
    batches = [each.questions for each in questions.batches_of(model, asked * 2, halved=True)]
    assert sorted(question for batch in batches for question in batch) == sorted(asked)
    assert all(0 < len(batch) * max(len(each.ids) for each in batch) <= 1536 for batch in batches)
