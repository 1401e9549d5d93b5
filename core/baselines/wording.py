"""The ladder of baselines as a table, for the window and the commands alike."""

from core.baselines.results import TITLES, Ladder, Rung
from core.jobs.wording import duration, file_size
from core.tasks.spec import metric_scale, metric_title


def rung_headings(ladder: Ladder) -> tuple[str, ...]:
    return "Baseline", f"{metric_title(next(iter(ladder.rungs[0].metrics)))} (95%)", "Time", "Size", "How"


def rung_cells(rung: Rung) -> tuple[str, ...]:
    scale = metric_scale(next(iter(rung.metrics)))
    score, *ends = (
        f"{scale * each:.{1 if scale > 1 else 3}f}" for each in (rung.score, *(rung.interval or ()))
    )
    return (
        TITLES[rung.name],
        score + "%" * (scale > 1) + f" ({'–'.join(ends)})" * bool(ends),
        "" if rung.seconds is None else duration(rung.seconds) if rung.seconds >= 1 else "<1 s",
        file_size(rung.bytes) if rung.bytes else "",
        rung.about,
    )
