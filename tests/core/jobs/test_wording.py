import pytest

from core.jobs.wording import file_size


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
