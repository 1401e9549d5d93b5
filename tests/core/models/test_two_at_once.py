import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import clozelab
from core.jobs.events import Progress
from core.models.batching import in_batches
from core.nn.hooks import Recorder, Site
from tests.support.jobs import value_of
from tests.support.tiny_models import SENTENCES, save_tiny

BATCHES = [[index] for index in range(9)]


@pytest.fixture
def packed(tmp_path):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    folder = save_tiny("bert", tmp_path / "wide", scrambled=False, hidden_size=384, intermediate_size=1536)
    yield clozelab.load(folder, device="cpu")
    torch.set_num_threads(before)


def threads_of(model):
    def compute(batch):
        return [(*batch, torch.get_num_threads(), torch.is_inference_mode_enabled())]

    return value_of(in_batches(model, compute, range(9), Progress(""), BATCHES))


def test_each_batch_has_half_the_threads_and_the_process_keeps_its_own(packed):
    assert threads_of(packed._loaded) == [(index, 1, True) for index in range(9)]
    assert threads_of(packed._loaded.hooked(Recorder(Site.INPUT)))[0] == (0, 2, True)
    with ThreadPoolExecutor(1) as later:
        assert (torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == (2, 2)


def test_the_vectors_are_those_of_one_thread(packed):
    found = clozelab.sentence_vectors(packed, SENTENCES[:80]).vectors
    torch.set_num_threads(1)
    np.testing.assert_allclose(found, clozelab.sentence_vectors(packed, SENTENCES[:80]).vectors, atol=1e-5)


def test_a_failure_is_raised_and_a_stop_leaves_no_thread(packed):
    with pytest.raises(ZeroDivisionError):
        value_of(
            in_batches(packed._loaded, lambda batch: [1 / (batch[0] - 8)], range(9), Progress(""), BATCHES)
        )
    begun = []
    steps = in_batches(packed._loaded, lambda batch: [begun.append(batch)], range(9), Progress(""), BATCHES)
    for _ in range(4):
        next(steps)
    steps.close()
    assert (sorted(begun), [each for each in threading.enumerate() if "batches" in each.name]) == (
        BATCHES[:3],
        [],
    )
