import pytest
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from core.decoding.filters import draw, reshape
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


@given(st.integers(0, 999), st.floats(0.2, 3), st.integers(1, 4000), st.floats(0.05, 0.99))
def test_filters_match_the_reference(seed, temperature, k, p):
    scores = torch.randn(3000, generator=torch.Generator().manual_seed(seed)) * 2
    expected = scores[None]
    for warper in (hf.TemperatureLogitsWarper(temperature), hf.TopKLogitsWarper(k), hf.TopPLogitsWarper(p)):
        expected = warper(None, expected)
    ours = reshape(scores, Strategy("sample", temperature=temperature, top_k=k, top_p=p))
    assert torch.equal(ours.isfinite(), expected[0].isfinite())
    torch.testing.assert_close(ours.softmax(0), expected[0].softmax(0))


def test_draws_follow_the_distribution():
    generator, scores = torch.Generator().manual_seed(0), reshape(SCORES, Strategy("sample", top_k=3))
    counts = torch.tensor([draw(scores, generator) for _ in range(9500)]).bincount(minlength=4)
    assert counts[2] == 0
    assert chisquare(counts[[0, 1, 3]], [2000, 4500, 3000]).pvalue > 0.01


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
        ("sample:top-k=3,top-k=4", "given twice"),
    ],
)
def test_bad_strategies(text, message):
    with pytest.raises(ClozelabError, match=message):
        parse_strategy(text)
