import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from core.evaluation.comparison import Comparison, Criterion, Item, Rating, Unit, preference
from core.evaluation.metrics.definitions import METRICS, Measure, Measured
from core.evaluation.statistics.agreement import Agreement, AgreementRequest, alpha
from core.evaluation.statistics.people import measure_ratings
from core.evaluation.statistics.resampling import difference, holm, interval
from core.evaluation.statistics.standings import Standings, StandingsRequest
from tests.support.jobs import last

GRID = st.lists(
    st.lists(st.sampled_from([1, 2, 3, 7, np.nan]), min_size=3, max_size=3), min_size=2, max_size=12
)


def standings(metric="chrf", **scores):
    measures = {name: Measure.mean_of(np.array(each, float)) for name, each in scores.items()}
    return last(StandingsRequest((Measured(METRICS[metric], measures),)).run(), Standings)


@given(GRID, st.sampled_from(["ordinal", "interval"]))
def test_alpha_is_that_of_the_krippendorff_package(units, level):
    ours = alpha(
        [[value for value in unit if not np.isnan(value)] for unit in units], ordinal=level == "ordinal"
    )
    assume(ours is not None)
    assert ours == pytest.approx(krippendorff.alpha(np.array(units).T, level_of_measurement=level), abs=1e-9)


def test_alpha_has_no_value_without_two_raters_or_without_variation():
    assert alpha([[1], [2]], ordinal=True) is alpha([[3, 3], [3, 3], [1]], ordinal=False) is None


def test_the_interval_and_the_test_agree_with_scipy():
    generator = np.random.default_rng(1)
    first = generator.normal(size=80)
    second = first + generator.normal(0, 0.6, size=80)
    expected = stats.bootstrap([first], np.mean, method="percentile", rng=0).confidence_interval
    assert interval(Measure.mean_of(first)) == pytest.approx(tuple(expected), abs=0.025)
    found = difference(Measure.mean_of(first), Measure.mean_of(second))
    paired = stats.ttest_rel(first, second)
    assert 0.01 < paired.pvalue < 0.9
    assert found.p == pytest.approx(paired.pvalue, abs=0.025)
    assert found.interval == pytest.approx(tuple(paired.confidence_interval()), abs=0.02)


def test_alike_systems_are_called_different_about_one_time_in_twenty():
    samples = np.random.default_rng(0).normal(size=(300, 2, 20))
    assert 6 <= sum(difference(*map(Measure.mean_of, pair)).p < 0.05 for pair in samples) <= 26


def test_holm_on_paper():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_the_verdict_follows_the_numbers():
    base = np.arange(20.0)
    assert standings(a=base, b=base + 1).verdict == "By chrF, b is clearly ahead of a."
    assert standings("perplexity", a=base, b=base + 1).verdict == "By Perplexity, a is clearly ahead of b."
    assert "no clear difference between b and c" in standings(a=base - 9, b=base + 0.1, c=base[::-1]).verdict
    few = standings(a=[1, 2, 3, np.nan], b=[1, 1, 5, 9])
    assert "Too little data: the systems share 3" in few.verdict
    assert few.intervals == {"chrf": {"a": None, "b": None}}
    assert [(each.first, each.wins, each.ties, each.losses) for each in few.pairs] == [("b", 1, 1, 1)]


def test_win_rates_on_paper():
    comparison = Comparison("c", [Item()] * 2, dict.fromkeys("abc", ("x", "y")))
    votes = [("p", 0, "a", "b", 1), ("q", 0, "b", "a", 0.5), ("p", 1, "b", "a", 0), ("p", 0, "c", "a", 1)]
    measured = measure_ratings(
        comparison, Criterion("k", "pair", 0, 1), [preference("k", *vote) for vote in votes]
    )
    assert {name: each.value for name, each in measured.by_system.items()} == pytest.approx(
        {"a": 1.75 / 3, "b": 0.125, "c": 1}
    )
    pairs = last(StandingsRequest((measured,)).run(), Standings).pairs
    assert [(each.first, each.second, each.wins) for each in pairs] == [("c", "a", 1), ("a", "b", 2)]


def test_the_most_disputed_item_comes_first_and_little_data_is_called_so():
    given = {0: (3, 3), 1: (1, 5), 2: (2, 3)}
    ratings = tuple(
        Rating("k", rater, Unit(item, "a"), value)
        for item, own in given.items()
        for rater, value in zip("pq", own, strict=True)
    )
    measured = Measured(METRICS["chrf"], {"a": Measure.mean_of(np.arange(3.0))})
    found = last(AgreementRequest(Criterion("k"), ratings, (measured,)).run(), Agreement)
    assert [unit.item for unit in found.units] == [1, 2, 0]
    assert "Too little data" in found.caveat
    assert found.correlations[0].spearman is None
