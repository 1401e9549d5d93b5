"""The one training loop. It knows nothing of any particular task.

A run is resumed from the state after some step. What followed that step (validating, keeping the best) is
then done again, so it makes no difference where in between the run was cut off.
"""

import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from core.data.examples import Example
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.models.checkpoints import save_checkpoint
from core.storage.runs import Run
from core.tasks.task import Item, Task, score_all
from core.training.recipe import Plan
from core.training.requests import (
    Control,
    Ending,
    Paused,
    RunStarted,
    StepDone,
    Trained,
    Validated,
    Validation,
)
from core.training.stepping import Stepper

_SPEED_WINDOW = 30  # steps
_QUICK_VALIDATION = 8  # batches
_SAVE_SECONDS = 60  # between resume states, or twenty times as long as saving one takes


@dataclass(frozen=True)
class ValidationSet:
    file: str
    examples: Sequence[Example]
    items: Sequence[Item]
    held_out: bool = False


def best_of(run: Run) -> Validated | None:
    best = run.record.get("best")
    return Validated(best["step"], tuple(Validation(**each) for each in best["validation"])) if best else None


def result_of(run: Run) -> Trained:
    record, checkpoint, best = run.record, run.checkpoint(), best_of(run)
    assert checkpoint
    assert best
    return Trained(
        run.folder,
        checkpoint,
        record["status"],
        record["steps"],
        record["final_loss"],
        record["seconds"],
        best.step,
        best.results,
    )


class Training:
    """The first validation set picks the best checkpoint; with none, the last step is the best."""

    def __init__(
        self,
        task: Task[Any],
        items: Sequence[Item],
        validation: Sequence[ValidationSet],
        plan: Plan,
        run: Run,
    ) -> None:
        self._task, self._validation, self._plan, self._run = task, validation, plan, run
        self._stepper = Stepper(task, items, plan)
        self._recent: deque[tuple[int, float]] = deque(maxlen=_SPEED_WINDOW)  # examples and seconds
        self._best = best_of(run)
        state = run.record.get("resume") or {"step": 0, "loss": math.nan, "seconds": 0.0}
        self._step: int = state["step"]
        self._loss: float = state["loss"]
        self._seconds: float = state["seconds"]
        self._validation_seconds = 0.0
        self._save_due = time.monotonic() + _SAVE_SECONDS
        task.model.eval()

    def job(self, control: Control) -> Job:
        run = self._run
        if run.resume_state:
            self._stepper.load(run.resume_state)
        try:
            history = run.rewind(self._step)
            run.update(status="running")
            yield RunStarted(run.folder, run.name, self._plan, history)
            ending = yield from self._train(control)
            if ending in (None, "stopped"):
                yield Progress("Saving")
                self._save_state()
        except BaseException as error:
            cancelled = isinstance(error, GeneratorExit | KeyboardInterrupt)
            with suppress(OSError):  # the disk may be full, and the first error is the one to report
                run.update(status="cancelled" if cancelled else "failed")
                if isinstance(error, GeneratorExit):  # it comes only between steps
                    self._save_state()
            raise
        if ending is None:
            run.update(status="paused")
            yield Paused(run.folder, self._step)
            return
        done = {} if ending == "stopped" else {"resume": None}
        run.update(status=ending, steps=self._step, final_loss=self._loss, seconds=self._seconds, **done)
        run.tidy()
        yield result_of(run)

    def _train(self, control: Control) -> Steps[Ending | None]:
        """None if it was paused."""
        plan, recipe = self._plan, self._plan.recipe
        if (
            self._step == 0
            and 0 < sum(len(each.items) for each in self._validation) <= _QUICK_VALIDATION * recipe.batch_size
        ):
            yield from self._validate()  # shows where the curves start
        while True:
            if self._step and (ending := (yield from self._after_step(control))):
                return ending
            if control.pause:
                return None
            yield Progress("Training", self._step, plan.steps)
            done = self._take_step()
            yield done
            if done.step > self._step:
                return (yield from self._diverged(done.step))

    def _after_step(self, control: Control) -> Steps[Ending | None]:
        plan, recipe, step = self._plan, self._plan.recipe, self._step
        ending: Ending | None = "finished" if step == plan.steps else "stopped" if control.stop else None
        if ending or (self._validation and step % plan.validate_every == 0):
            validated = yield from self._validate()
            if not all(math.isfinite(result.loss) for result in validated.results):
                return (yield from self._diverged(step))
            best = yield from self._keep_if_best(validated)
            if not ending and 0 < recipe.patience <= (step - best.step) // plan.validate_every:
                yield Notice(
                    f"Validation has not improved since step {best.step:,}, so training stopped.", False
                )
                ending = "stopped early"
        asked = recipe.save_every and step % recipe.save_every == 0
        if asked:
            yield from self._save("latest")
        if not ending and (asked or time.monotonic() > self._save_due):
            self._save_state()
        return ending

    def _take_step(self) -> StepDone:
        step, started = self._step + 1, time.perf_counter()
        loss, norm = self._stepper.take(step)
        took, rate = time.perf_counter() - started, self._plan.learning_rate_at(step)
        if math.isfinite(loss + norm):
            self._step, self._loss, self._seconds = step, loss, self._seconds + took
        self._run.log({"step": step, "loss": loss, "learning_rate": rate, "gradient_norm": norm})
        self._recent.append((len(self._stepper.batch(step)), took))
        examples, seconds = (sum(column) for column in zip(*self._recent, strict=True))
        steps_left = self._plan.steps - step
        left = steps_left * seconds / len(self._recent)
        left += math.ceil(steps_left / self._plan.validate_every) * self._validation_seconds
        return StepDone(step, loss, rate, norm, examples / seconds, left)

    def _validate(self) -> Steps[Validated]:
        started, results = time.perf_counter(), []
        for index, each in enumerate(self._validation):
            scores = yield from score_all(self._task, each.examples, each.items, "Validating")
            results.append(
                Validation(each.file, each.held_out, len(each.examples), scores.loss, scores.metrics)
            )
            self._run.log({"step": self._step, "validation": index, "loss": scores.loss, **scores.metrics})
        self._validation_seconds = time.perf_counter() - started
        validated = Validated(self._step, tuple(results))
        yield validated
        return validated

    def _keep_if_best(self, validated: Validated) -> Steps[Validated]:
        if self._best is None or _merit(validated) > _merit(self._best):
            record = {"step": validated.step, "validation": [asdict(result) for result in validated.results]}
            yield from self._save("best", best=record)
            self._best = validated
        return self._best

    def _save(self, role: str, **record: object) -> Job:
        yield Progress("Saving")
        self._run.keep_checkpoint(self._step, role, partial(save_checkpoint, self._task.model), **record)

    def _save_state(self) -> None:
        started = time.monotonic()
        if self._step:
            self._run.keep_resume_state(
                self._step, self._stepper.save, loss=self._loss, seconds=self._seconds
            )
        self._save_due = time.monotonic() + max(_SAVE_SECONDS, 20 * (time.monotonic() - started))

    def _diverged(self, step: int) -> Steps[Ending]:
        cause = (
            f"The loss stopped being a number at step {step:,}, so training ended. Try a lower learning rate."
        )
        if self._best is None:
            raise ClozelabError(cause)
        yield Notice(f"{cause} The checkpoint of step {self._best.step:,} is kept.")
        return "diverged"


def _merit(validated: Validated) -> tuple[float, float]:
    if not validated.results:
        return validated.step, 0
    first = validated.results[0]
    name, value = next(iter(first.metrics.items()))
    return -value if name == "perplexity" else value, -first.loss
