"""The baselines as a table, for the window and the commands alike."""

from core.baselines.results import TITLES, Baseline, Baselines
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


def baseline_cells(baseline: Baseline) -> tuple[str, ...]:
    scale = metric_scale(next(iter(baseline.metrics)))
    score, *ends = (
        f"{scale * each:.{1 if scale > 1 else 3}f}" for each in (baseline.score, *(baseline.interval or ()))
    )
    return (
        TITLES[baseline.name],
        score + "%" * (scale > 1) + f" ({'–'.join(ends)})" * bool(ends),
        "" if baseline.seconds is None else duration(baseline.seconds) if baseline.seconds >= 1 else "<1 s",
        file_size(baseline.bytes) if baseline.bytes else "",
        baseline.about,
    )
