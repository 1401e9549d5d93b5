"""Batching, sharing rows and prefix trees change no score."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.jobs.events import Progress
from core.models import scoring
from core.models.batching import in_batches
from core.models.checkpoints import Checkpoint
from core.models.scoring import PredictionSite, predict_one, score_tokens
from tests.support.jobs import finish, value_of

TEXTS = st.lists(st.integers(5, 7), min_size=1, max_size=6).map(tuple)  # few kinds, so that starts are shared


@given(lengths=st.lists(st.integers(1, 1000), max_size=20))
def test_results_keep_the_order_of_the_inputs_and_batches_keep_the_limit(tiny, lengths):
    model = Checkpoint(tiny("bert"), "bert").load(torch.device("cpu"))

    def compute(batch):
        assert torch.is_inference_mode_enabled()
        assert len(batch) == 1 or len(batch) * max(map(len, batch)) <= model.batch_tokens
        return map(len, batch)

    events, found = finish(in_batches(model, compute, [[0] * each for each in lengths], Progress("Counting")))
    assert found == lengths
    assert all(event.done < event.total == len(lengths) for event in events)


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama", "t5"])
def test_many_sites_score_as_each_does_alone(tiny, monkeypatch, family):
    monkeypatch.setattr(scoring, "_TREE_TOKENS", 8)
    monkeypatch.setattr(scoring, "_HEAD_ROWS", 3)
    model = Checkpoint(tiny(family), family).load(torch.device("cpu"))

    @given(st.lists(st.tuples(TEXTS, st.integers(0, 5)), max_size=8))
    def check(drawn):
        sites = [
            PredictionSite(ids, (place + step) % len(ids), ids[::-1] if family == "t5" else ())
            for step in (0, 1)
            for ids, place in drawn
        ]
        alone = [float(predict_one(model, site)[token]) for token, site in enumerate(sites)]
        found = value_of(score_tokens(model, sites, range(len(sites)), Progress("Scoring")))
        assert found == pytest.approx(alone, abs=1e-4)

    check()
