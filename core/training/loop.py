"""The one training loop. It knows nothing of any particular task."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Generic

from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Steps
from core.models.checkpoints import save_checkpoint
from core.models.model import Model
from core.storage.runs import Run
from core.tasks.task import Item, Task, score_all
from core.training.recipe import Plan
from core.training.requests import Ending, RunStarted, StepDone, Trained, Validated, Validation
from core.training.stepping import Stepper

_SPEED_WINDOW = 30  # steps
_QUICK_VALIDATION = 8  # batches


@dataclass(frozen=True)
class ValidationSet(Generic[Item]):
    file: str
    items: Sequence[Item]
    held_out: bool = False


class Training(Generic[Item]):
    """The first validation set picks the best checkpoint; with none, the last step is the best."""

    def __init__(
        self,
        model: Model,
        task: Task[Item, Any],
        items: Sequence[Item],
        validation: Sequence[ValidationSet[Item]],
        plan: Plan,
        run: Run,
    ) -> None:
        self._model, self._task, self._validation, self._plan, self._run = (
            model.eval(),
            task,
            validation,
            plan,
            run,
        )
        self._stepper = Stepper(model, task, items, plan)
        self._recent: deque[tuple[int, float]] = deque(maxlen=_SPEED_WINDOW)  # examples and seconds
        self._last: StepDone | None = None
        self._best: Validated | None = None
        self._seconds = self._validation_seconds = 0.0

    def job(self, stop: threading.Event) -> Job:
        try:
            yield RunStarted(self._run.folder, self._run.name, self._plan)
            ending = yield from self._train(stop)
            result = self._result(ending)
        except BaseException as error:
            cancelled = isinstance(error, GeneratorExit | KeyboardInterrupt)
            self._run.update(status="cancelled" if cancelled else "failed")
            raise
        self._run.update(
            status=ending, steps=result.steps, final_loss=result.final_loss, seconds=result.seconds
        )
        yield result

    def _train(self, stop: threading.Event) -> Steps[Ending]:
        plan = self._plan
        if 0 < sum(len(each.items) for each in self._validation) <= _QUICK_VALIDATION * plan.batch_size:
            yield from self._validate(0)  # shows where the curves start
        for step in range(1, plan.steps + 1):
            yield Progress("Training", step - 1, plan.steps)
            done = self._step(step)
            yield done
            if not math.isfinite(done.loss + done.gradient_norm):
                return (yield from self._diverged(step))
            self._last = done
            last = step == plan.steps or stop.is_set()
            if last or (self._validation and step % plan.validate_every == 0):
                validated = yield from self._validate(step)
                if not all(math.isfinite(result.loss) for result in validated.results):
                    return (yield from self._diverged(step))
                yield from self._keep_if_best(validated)
            if plan.save_every and step % plan.save_every == 0:
                yield from self._save(step, "latest")
            if last:
                return "finished" if step == plan.steps else "stopped"
        raise AssertionError("a plan has at least one step")

    def _step(self, step: int) -> StepDone:
        started = time.perf_counter()
        loss, norm = self._stepper.take(step)
        took = time.perf_counter() - started
        self._seconds += took
        self._recent.append((len(self._stepper.batch(step)), took))
        examples, seconds = (sum(column) for column in zip(*self._recent, strict=True))
        steps_left = self._plan.steps - step
        left = steps_left * seconds / len(self._recent)
        left += math.ceil(steps_left / self._plan.validate_every) * self._validation_seconds
        rate = self._plan.learning_rate_at(step)
        self._run.log({"step": step, "loss": loss, "learning_rate": rate, "gradient_norm": norm})
        return StepDone(step, loss, rate, norm, examples / seconds, left)

    def _validate(self, step: int) -> Steps[Validated]:
        started, results = time.perf_counter(), []
        for index, each in enumerate(self._validation):
            scores = yield from score_all(self._model, self._task, each.items, "Validating")
            results.append(Validation(each.file, each.held_out, len(each.items), scores.loss, scores.metrics))
            self._run.log({"step": step, "validation": index, "loss": scores.loss, **scores.metrics})
        self._validation_seconds = time.perf_counter() - started
        validated = Validated(step, tuple(results))
        yield validated
        return validated

    def _keep_if_best(self, validated: Validated) -> Job:
        def merit(candidate: Validated) -> tuple[float, float]:
            first = candidate.results[0]
            return first.metrics[self._task.main_metric], -first.loss

        if self._best is None or merit(validated) > merit(self._best):
            record = {"step": validated.step, "validation": [asdict(result) for result in validated.results]}
            yield from self._save(validated.step, "best", best=record)
            self._best = validated

    def _save(self, step: int, role: str, **record: object) -> Job:
        yield Progress("Saving")
        self._run.keep_checkpoint(step, role, partial(save_checkpoint, self._model), **record)

    def _diverged(self, step: int) -> Steps[Ending]:
        cause = (
            f"The loss stopped being a number at step {step:,}, so training ended. Try a lower learning rate."
        )
        if self._best is None:
            raise ClozelabError(cause)
        yield Notice(f"{cause} The checkpoint of step {self._best.step:,} is kept.")
        return "diverged"

    def _result(self, ending: Ending) -> Trained:
        checkpoint, last, best = self._run.checkpoint(), self._last, self._best
        if not (checkpoint and last and best):
            raise AssertionError("training ended with nothing saved")
        return Trained(
            self._run.folder, checkpoint, ending, last.step, last.loss, self._seconds, best.step, best.results
        )
