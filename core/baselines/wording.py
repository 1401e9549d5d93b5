"""The baselines as a table, for the window and the commands alike."""

from collections.abc import Sequence

from core.baselines.results import TITLES, Baseline, Baselines, Candidate
from core.jobs.wording import duration, file_size
from core.tasks.spec import metric_scale, metric_title


def baseline_headings(baselines: Baselines) -> tuple[str, ...]:
    return (
        "Baseline",
        f"{metric_title(next(iter(baselines.baselines[0].metrics)))} (95%)",
        "Time",
        "Size",
        "How",
    )


def score_cell(metric: str, value: float, interval: Sequence[float] | None) -> str:
    scale = metric_scale(metric)
    score, *ends = (
        f"{scale * each:.{1 if scale > 1 or value > 1 else 3}f}" for each in (value, *(interval or ()))
    )
    return score + "%" * (scale > 1) + f" ({'–'.join(ends)})" * bool(ends)


def _time_cell(seconds: float | None) -> str:
    return "" if seconds is None else duration(seconds) if seconds >= 1 else "<1 s"


def baseline_cells(baseline: Baseline) -> tuple[str, ...]:
    return (
        TITLES[baseline.name],
        score_cell(next(iter(baseline.metrics)), baseline.score, baseline.interval),
        _time_cell(baseline.seconds),
        file_size(baseline.bytes) if baseline.bytes else "",
        baseline.about,
    )


def candidate_cells(candidate: Candidate, metric: str) -> tuple[str, ...]:
    return (
        candidate.name,
        score_cell(metric, candidate.value, candidate.interval),
        _time_cell(candidate.seconds or None),
        file_size(candidate.bytes),
        "kept" * candidate.chosen,
    )
