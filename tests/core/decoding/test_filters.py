import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from core.decoding.filters import draw, penalise, reshape, stages
from core.decoding.strategies import DEFAULT_STRATEGIES, Strategy, parse_strategy
from core.jobs.errors import ClozelabError

SCORES = torch.tensor([0.2, 0.45, 0.05, 0.3]).log()


def kept(**settings):
    return (reshape(SCORES, Strategy("sample", **settings)).softmax(0) > 0).nonzero().flatten().tolist()


def test_top_p_keeps_the_smallest_set_that_reaches_p():
    assert kept(top_p=0.75) == [1, 3]
    assert kept(top_p=0.76) == [0, 1, 3]


@pytest.mark.parametrize("settings", [{"top_p": 0}, {"top_k": 1}, {"temperature": 0}, {"temperature": 1e-9}])
def test_extremes_are_greedy(settings):
    assert kept(**settings) == [1]


@pytest.mark.parametrize("settings", [{"top_p": 1}, {"top_k": 5}, {"top_k": 0}])
def test_extremes_that_cut_nothing(settings):
    assert kept(**settings) == [0, 1, 2, 3]


@given(st.integers(0, 999), st.floats(0.2, 3), st.integers(1, 4000), st.floats(0.05, 0.99), st.floats(0, 0.5))
def test_each_filter_matches_the_reference(seed, temperature, k, p, min_p):
    scores = torch.randn(3000, generator=torch.Generator().manual_seed(seed)) * 2
    warpers = (
        hf.TemperatureLogitsWarper(temperature),
        hf.TopKLogitsWarper(k),
        hf.TopPLogitsWarper(p),
        hf.MinPLogitsWarper(min_p),
    )
    strategy, expected = (
        Strategy("sample", temperature=temperature, top_k=k, top_p=p, min_p=min_p),
        scores[None],
    )
    found, ours = dict(stages(scores, strategy)), scores
    for name, warper in zip(("Temperature", "Top-k", "Top-p", "Min-p"), warpers, strict=True):
        expected, ours = warper(None, expected), found.get(name, ours)
        assert torch.equal(ours.isfinite(), expected[0].isfinite())
        torch.testing.assert_close(ours.softmax(0), expected[0].softmax(0))


@given(
    st.integers(0, 9999),
    st.floats(0.2, 6),
    st.fixed_dictionaries(
        {},
        optional={
            "min_p": st.floats(1e-4, 0.2),
            "typical": st.floats(0.02, 0.99),
            "epsilon": st.floats(1e-5, 0.9),
            "eta": st.floats(1e-5, 0.9),
        },
    ),
)
def test_truncations_keep_the_tokens_that_the_reference_keeps(seed, spread, settings):
    scores = torch.randn(2000, generator=torch.Generator().manual_seed(seed)) * spread
    warpers = {
        "min_p": hf.MinPLogitsWarper,
        "typical": hf.TypicalLogitsWarper,
        "epsilon": hf.EpsilonLogitsWarper,
        "eta": hf.EtaLogitsWarper,
    }
    expected = scores[None]
    for name in (name for name in warpers if name in settings):
        expected = warpers[name](settings[name])(None, expected)
    assert torch.equal(reshape(scores, Strategy("sample", **settings)).isfinite(), expected[0].isfinite())


def test_truncations_worked_on_paper():
    # The entropy is 1.19 nats, and the surprisals are 1.61, 0.80, 3.00 and 1.20.
    assert kept(typical=0.2) == [3]
    assert kept(typical=0.5) == [1, 3]
    assert (kept(epsilon=0.25), kept(epsilon=1)) == ([1, 3], [1])
    assert kept(eta=0.25) == [0, 1, 3]  # the bound is 0.5 × exp(−1.19) = 0.15


@given(st.lists(st.integers(0, 4), min_size=1, max_size=20), st.floats(0.5, 3), st.integers(1, 4))
def test_penalties_match_the_reference(seen, penalty, size):
    scores, ids = torch.tensor([2.0, -1.0, 0.5, -3.0, 0.0, 1.0]), torch.tensor([seen])
    expected = hf.NoRepeatNGramLogitsProcessor(size)(
        ids, hf.RepetitionPenaltyLogitsProcessor(penalty)(ids, scores[None])
    )
    penalise(scores, seen, Strategy(repetition_penalty=penalty, no_repeat_ngram=size))
    torch.testing.assert_close(scores, expected[0])


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, [20, 45, 5, 30]),
        ({"top_k": 3}, [20, 45, 0, 30]),
        ({"top_p": 0.75}, [0, 45, 0, 30]),
        ({"min_p": 0.4}, [20, 45, 0, 30]),
        ({"temperature": 0.5}, [400, 2025, 25, 900]),
    ],
)
def test_draws_follow_the_distribution(settings, weights):
    generator, scores = torch.Generator().manual_seed(0), reshape(SCORES, Strategy("sample", **settings))
    counts = torch.tensor([draw(scores, generator) for _ in range(8000)]).bincount(minlength=4)
    expected = 8000 * torch.tensor(weights, dtype=torch.float64) / sum(weights)
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 0.01


@given(
    st.lists(st.text('a ,"\\\n=n:', min_size=1, max_size=5), max_size=3),
    st.sampled_from(["", r"C:\new", "a,b"]),
)
def test_stop_strings_and_models_survive_the_text_form(stop, model):
    strategy = Strategy("beam", repetition_penalty=1.2, stop=tuple(stop), model=model)
    assert parse_strategy(str(strategy)) == strategy


def test_strategies_as_text():
    assert parse_strategy("sample: top-k=40, temperature=0.7") == Strategy(
        "sample", top_k=40, temperature=0.7
    )
    assert [str(each) for each in DEFAULT_STRATEGIES][:3] == ["greedy", "beam:width=4", "sample:top-k=40"]
    assert tuple(parse_strategy(str(each)) for each in DEFAULT_STRATEGIES) == DEFAULT_STRATEGIES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nucleus", "Unknown strategy"),
        ("beam:top-k=3", "no setting “top-k”"),
        ("beam:width=0", "width must be from 1"),
        ("beam:width=2.5", "whole number"),
        ("sample:top-p=1.5", "top-p must be from 0 to 1"),
        ("sample:temperature=nan", "temperature must be"),
        ("greedy:stop=", "cannot be empty"),
        ("sample:top-k=3,top-k=4", "given twice"),
    ],
)
def test_bad_strategies(text, message):
    with pytest.raises(ClozelabError, match=message):
        parse_strategy(text)
