import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.jobs.wording import distinct_names, file_size


@pytest.mark.parametrize(
    ("size", "written"),
    [
        (1, "1 kB"),
        (999_000, "999 kB"),
        (999_001, "1 MB"),
        (440_449_768, "440 MB"),
        (999_499_999, "999 MB"),
        (999_500_000, "1.0 GB"),
    ],
)
def test_a_size_is_never_nothing_and_never_a_thousand_of_its_unit(size, written):
    assert file_size(size) == written


@given(st.lists(st.sampled_from(["a", "a (2)", "a (3)", "a (2) (2)", ""])))
def test_distinct_names_differ_and_begin_as_they_did(names):
    distinct = distinct_names(names)
    assert len(set(distinct)) == len(names)
    assert all(map(str.startswith, distinct, names))


def test_repeated_names_are_numbered_from_two():
    assert distinct_names(["a", "a (3)", "a", "a"]) == ["a", "a (3)", "a (2)", "a (4)"]
