"""Saves the model that Automatic chose as the run's checkpoint, with its curves and its score."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from core.baselines.comparing import Comparison
from core.baselines.problems import Array, Problem
from core.data.examples import Example, LabelledData
from core.jobs.events import Job, Progress
from core.models.checkpoints import Checkpoint
from core.models.config import TEMPERATURE_KEY
from core.models.shared import shared_model
from core.nn.devices import choose_device
from core.storage.runs import Run
from core.tasks.estimates import CROSS_VALIDATION, HELD_OUT, TEST_FILE, Estimate
from core.tasks.estimating import estimate_on
from core.tasks.registry import TASKS
from core.tasks.seen import save_logits
from core.tasks.shared.whole_text import WholeText
from core.tasks.task import Options, scoring_options, trained_task
from core.training.automatic.linear_models import Rows
from core.training.events import Validation
from core.training.finetuning.settings import Finetuning


class Kept(NamedTuple):
    task: WholeText[Any]
    stage: Run | None  # that fine-tuned it
    base: str
    seconds: float
    rows: Rows  # the examples that were scored out of fold
    logits: Array  # for those, from this candidate
    answers: Sequence[Any]  # to those, each from the candidate that the other examples chose
    gain: float  # that is to be expected, since it learned from more examples than the folds' models did


def whole_text_task(request: Finetuning, stage: Run) -> tuple[WholeText[Any], Options]:
    folder = stage.checkpoint()
    assert folder
    model = Checkpoint(folder, stage.name).load(choose_device(request.compute))
    task, options = trained_task(model, TASKS[request.task])
    assert isinstance(task, WholeText)
    return task, options


def keep(
    request: Finetuning,
    run: Run,
    kept: Kept,
    problem: Problem[Any],
    examples: Sequence[Example],
    test: LabelledData | None,
    facts: Mapping[str, object],
) -> Job:
    """The out-of-fold logits set its threshold or its temperature. `facts` go into the run's record."""
    yield Progress("Saving")
    task, spec, held = kept.task, TASKS[request.task], [examples[row] for row in kept.rows]
    task.calibrates = request.calibrates
    task.forget([TEMPERATURE_KEY])
    scores = yield from task.judge_logits(held, kept.logits, scoring_options(spec, task.model), tune=True)
    file = next(iter(request.validation), request.train)
    result = Validation(str(file), not request.validation, len(held), scores.loss, scores.metrics)
    metrics, ends = Comparison(problem, held).judge(kept.answers)
    ends = ends and [ends[0], min(1.0, ends[1] + kept.gain)]
    method = HELD_OUT if request.validation else CROSS_VALIDATION
    metric, value = next(iter(metrics.items()))
    estimate = Estimate(metric, value, ends, len(held), method)
    trained = kept.stage.record if kept.stage else {"steps": 0, "final_loss": scores.loss, "tokens": 0}
    step = int(trained["steps"])
    rows = [row for row in kept.stage.metrics() if "validation" not in row] if kept.stage else []
    run.write_metrics([*rows, {"step": step, "validation": 0, "loss": scores.loss, **scores.metrics}])
    save_logits(run, kept.rows, kept.logits / task.model.config.stored.get(TEMPERATURE_KEY, 1.0))
    run.replace_checkpoint(
        step,
        task.save,
        best={"step": step, "validation": [asdict(result)]},
        model=run.record["model"] | {"base": kept.base},
        estimate=asdict(estimate),
        seconds=kept.seconds,
        **{key: trained[key] for key in ("steps", "final_loss", "tokens")},
        **facts,
    )
    if test:
        model = yield from shared_model(str(run.checkpoint()), request.compute)
        estimate, _ = yield from estimate_on(model, spec, test.examples, TEST_FILE)
        run.update(estimate=asdict(estimate))
