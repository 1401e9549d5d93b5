"""What a finished run's scores say, and what to do next."""

import math

from core.jobs.events import Job, Notice
from core.jobs.mentions import hint
from core.jobs.wording import counted
from core.storage.runs import Run
from core.tasks.spec import metric_text
from core.training.events import Advice, MoreEpochs, Trained

_CLEAR_GAIN = 0.015  # as a share of the score
_CLEAR_GAP = 0.005
_LAST_PART = 0.25  # of the steps


def advise(trained: Trained) -> Job:
    if not trained.validation or trained.ending not in ("finished", "stopped early"):
        return
    run, (metric, score) = Run.open(trained.run), next(iter(trained.validation[0].metrics.items()))
    epochs = math.ceil(2 * trained.steps / run.record["settings"]["steps_per_epoch"])
    longer = f"for {counted(epochs, 'epoch')}{hint('epochs', epochs)}"
    sign = -1 if metric == "perplexity" else 1
    early = [
        sign * row[metric]
        for row in run.metrics()
        if row.get("validation") == 0 and 0 < row["step"] <= (1 - _LAST_PART) * trained.steps
        if row.get(metric) is not None
    ]
    rising = bool(early) and sign * score - max(early) > _CLEAR_GAIN * abs(score)
    way, best = max(
        trained.baselines.get(metric, {}).items(), key=lambda each: each[1], default=("", -math.inf)
    )
    if score < best - _CLEAR_GAP:
        steps = [f"train {longer}"] if rising or trained.best_step > (1 - _LAST_PART) * trained.steps else []
        steps += [
            "see the baselines, which can save a frozen model" if "frozen" in way else "try a larger model"
        ]
        yield Notice(
            f"This run ends below a cheap baseline on the validation examples: "
            f"{metric_text(metric, score)}, against "
            f"{metric_text(metric, best).rpartition(' ')[2]} for {way}. Next, {', or '.join(steps)}."
        )
        if len(steps) > 1:
            yield MoreEpochs(trained.run, epochs)
    elif rising and trained.ending == "finished":
        yield Advice(
            f"This run was still improving in its last quarter. Next, train {longer}.", warning=False
        )
        yield MoreEpochs(trained.run, epochs)
